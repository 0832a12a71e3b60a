"""Look into the S3 server with another client than imgbatch's."""

import boto3

from scripts.benchmark.s3 import BUCKET
from tests.scale import quick_s3fs  # noqa: F401


def client_for(environment):
    return boto3.client(
        "s3",
        region_name=environment["AWS_DEFAULT_REGION"],
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
    )


def etags(client, prefix):
    """Of each object that is not hidden, by its name under `prefix`."""
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{prefix}/")
    found = (each for page in pages for each in page.get("Contents", ()))
    named = ((each["Key"][len(prefix) + 1 :], each["ETag"].strip('"')) for each in found)
    return {name: etag for name, etag in named if "/." not in f"/{name}"}


def objects(client, prefix):
    return {
        name: client.get_object(Bucket=BUCKET, Key=f"{prefix}/{name}")["Body"].read()
        for name in etags(client, prefix)
    }
