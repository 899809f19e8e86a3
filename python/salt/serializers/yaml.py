"""YAML, as file.serialize writes it."""

from salt.serializers import _Format

available = True
serialize = _Format("yaml").serialize
deserialize = _Format("yaml").deserialize
