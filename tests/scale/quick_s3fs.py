"""Importing this loads s3fs, and spares each new session the search for botocore's JSON files."""

import functools

import botocore.session
import s3fs  # noqa: F401

botocore.session.create_loader = functools.cache(botocore.session.create_loader)
_loader = botocore.session.Session().get_component("data_loader")
for _name in ("endpoints", "partitions", "sdk-default-configuration"):
    _loader.load_data(_name)
for _kind in ("service-2", "endpoint-rule-set-1", "paginators-1"):
    _loader.load_service_model("s3", _kind, api_version=None)
