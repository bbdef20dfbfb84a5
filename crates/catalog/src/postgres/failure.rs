//! Sorts PostgreSQL's errors by what the caller does next.

use std::error::Error as _;
use std::time::Duration;

use tokio_postgres::error::{Severity, SqlState};

use crate::{Error, Result};

/// For a call that changes nothing.
pub fn failed(error: tokio_postgres::Error) -> Error {
    let text = describe(&error);
    match error.code() {
        Some(&SqlState::DISK_FULL) => Error::Full,
        // Bad credentials, a missing database, missing rights or tables, and damaged data.
        Some(code) if ["28", "3D", "3F", "42", "XX"].iter().any(|class| code.code().starts_with(class)) => {
            Error::Unusable(text)
        }
        // Bad values, and a key given twice.
        Some(code) if ["22", "23"].iter().any(|class| code.code().starts_with(class)) => Error::Refused(text),
        None if tls_fault(&error).is_some() => Error::Unusable(text),
        _ => Error::Unavailable(text),
    }
}

pub fn tls_fault(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    error.source()?.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref::<rustls::Error>()
}

/// For a call that commits. Only a plain error proves that it didn't: the server can end a session,
/// and a connection can break, after the commit is durable.
pub fn commit_failed(error: tokio_postgres::Error) -> Error {
    match error.as_db_error().and_then(|error| error.parsed_severity()) {
        Some(Severity::Error) => failed(error),
        _ => Error::UnknownOutcome(describe(&error)),
    }
}

pub async fn within<T>(limit: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, call).await.map_err(|_| Error::Unavailable(no_answer(limit)))?
}

pub fn no_answer(limit: Duration) -> String {
    format!("PostgreSQL didn't answer within {} s", limit.as_secs())
}

pub fn disconnected() -> Error {
    Error::Unavailable("the connection to PostgreSQL was lost".into())
}

/// Leaves out the server's detail, which can quote rows.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => {
            let hint = error.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
            format!("PostgreSQL says: {}{hint}", error.message())
        }
        (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
        (None, None) => format!("PostgreSQL: {error}"),
    }
}
