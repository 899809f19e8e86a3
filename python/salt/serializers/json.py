"""JSON, as file.serialize writes it."""

from salt.serializers import _Format

available = True
serialize = _Format("json").serialize
deserialize = _Format("json").deserialize
