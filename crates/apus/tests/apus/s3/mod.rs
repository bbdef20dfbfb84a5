//! The S3 API. Most of its features are tested through boto3, in `tests/boto3`.

pub mod clients;
mod habits;
mod kept_ids;
mod rounds;
mod sharing;
mod storage_classes;
