//! The fields of a certificate that rustls doesn't show.

use x509_cert::Certificate;
use x509_cert::der::Decode;

/// `None` if the certificate can't be read.
pub fn expiry_unix_seconds(certificate: &[u8]) -> Option<u64> {
    let validity = Certificate::from_der(certificate).ok()?.tbs_certificate.validity;
    Some(validity.not_after.to_unix_duration().as_secs())
}
