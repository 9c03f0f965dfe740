"""Files on disk, behind an HTTP address or in S3, as one table."""
