//! What the Swift and S3 APIs share.
