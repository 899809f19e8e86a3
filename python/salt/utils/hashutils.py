"""Digests."""

from brine_host.dunders import jinja_filter

get_hash = jinja_filter("file_hashsum")
md5_digest = jinja_filter("md5")
sha1_digest = jinja_filter("sha1")
sha256_digest = jinja_filter("sha256")
sha512_digest = jinja_filter("sha512")
base64_b64encode = jinja_filter("base64_encode")
base64_b64decode = jinja_filter("base64_decode")
