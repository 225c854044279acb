"""Files on AWS: a private bucket, whose objects expire."""

from onefold.aws_clients import client


class BucketFiles:
    def __init__(self, bucket: str) -> None:
        self._bucket = bucket

    def put(self, name: str, content: bytes) -> None:
        client("s3").put_object(Bucket=self._bucket, Key=name, Body=content)

    def get(self, name: str) -> bytes:
        """S3 says that a key is missing only to a role that may list the bucket."""
        s3 = client("s3")
        try:
            content: bytes = s3.get_object(Bucket=self._bucket, Key=name)["Body"].read()
        except s3.exceptions.NoSuchKey:
            raise FileNotFoundError(name) from None
        return content

    def delete(self, folder: str) -> None:
        s3 = client("s3")
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=f"{folder}/"):
            if objects := [{"Key": each["Key"]} for each in page.get("Contents", ())]:
                reply = s3.delete_objects(Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True})
                if refused := reply.get("Errors"):  # The reply is a 200 even then.
                    raise OSError(f"S3 kept {len(refused)} files of {folder}: {refused[0]['Code']}")
