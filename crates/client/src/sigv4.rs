//! AWS Signature Version 4.

use std::fmt::Display;
use std::time::{SystemTime, UNIX_EPOCH};

use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::Headers;

/// Bodies go unsigned, so that they can be streamed and cost no hashing.
const PAYLOAD: &str = "UNSIGNED-PAYLOAD";
const SIGNED_HEADERS: &str = "host;x-amz-content-sha256;x-amz-date";

pub struct Signer {
    access_key: String,
    secret_key: String,
    pub region: String,
    moment: Mutex<Option<std::sync::Arc<Moment>>>,
}

/// All that the requests of one second have in common.
struct Moment {
    second: u64,
    date: String,
    /// The signing key, already fed with all of the string to sign but the request's hash.
    mac: Hmac<Sha256>,
    /// The `Authorization` header up to the names of the signed headers.
    authorization: String,
}

impl Signer {
    pub fn new(access_key: String, secret_key: String, region: String) -> Self {
        Self { access_key, secret_key, region, moment: Mutex::new(None) }
    }

    /// Gives `header` those that sign a request without a query. The parts of `path` are percent-encoded.
    pub fn sign(&self, method: &str, host: &str, path: &[&[u8]], mut header: impl FnMut(&str, &dyn Display)) {
        let moment = self.present();
        let signature = moment.sign(method, path, host);
        let signature = str::from_utf8(&signature).unwrap_or_default();
        header("X-Amz-Content-Sha256", &PAYLOAD);
        header("X-Amz-Date", &moment.date);
        header(
            "Authorization",
            &format_args!("{}{SIGNED_HEADERS}, Signature={signature}", moment.authorization),
        );
    }

    /// Signs a request with all its `headers`. `path` and `query` are in their canonical forms.
    pub fn sign_all(&self, method: &str, (host, path, query): (&str, &str, &str), headers: &mut Headers) {
        let moment = self.present();
        headers.0.remove("authorization");
        headers.set("host", host);
        headers.set("x-amz-content-sha256", PAYLOAD);
        headers.set("x-amz-date", &moment.date);
        let mut request = Sha256::new().chain_update(format!("{method}\n{path}\n{query}\n"));
        for (name, value) in &headers.0 {
            let words = Vec::from_iter(value.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()));
            request.update([name.as_bytes(), b":", &words.join(&b' '), b"\n"].concat());
        }
        let names = Vec::from_iter(headers.0.keys().map(String::as_str)).join(";");
        let signature = moment.seal(request.chain_update(format!("\n{names}\n{PAYLOAD}")));
        let signature = str::from_utf8(&signature).unwrap_or_default();
        // The pool writes this one.
        headers.0.remove("host");
        headers.set("authorization", format!("{}{names}, Signature={signature}", moment.authorization));
    }

    fn present(&self) -> std::sync::Arc<Moment> {
        let (now, mut cached) = (SystemTime::now(), self.moment.lock());
        cached.take_if(|moment| moment.second != second_of(now));
        cached.get_or_insert_with(|| self.moment(now).into()).clone()
    }

    fn moment(&self, now: SystemTime) -> Moment {
        let date = humantime::format_rfc3339_seconds(now).to_string().replace(['-', ':'], "");
        let scope = [&date[..8], &self.region, "s3", "aws4_request"];
        let keyed = |key: &[u8]| Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        let mac = scope.iter().fold(keyed(format!("AWS4{}", self.secret_key).as_bytes()), |mac, part| {
            keyed(&mac.chain_update(part).finalize().into_bytes())
        });
        let scope = scope.join("/");
        Moment {
            second: second_of(now),
            mac: mac.chain_update(format!("AWS4-HMAC-SHA256\n{date}\n{scope}\n")),
            authorization: format!("AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders=", self.access_key),
            date,
        }
    }
}

impl Moment {
    fn sign(&self, method: &str, path: &[&[u8]], host: &str) -> [u8; 64] {
        let mut request = Sha256::new().chain_update(method).chain_update("\n");
        path.iter().for_each(|part| request.update(part));
        let headers = ["\n\nhost:", host, "\nx-amz-content-sha256:", PAYLOAD, "\nx-amz-date:", &self.date];
        let rest = ["\n\n", SIGNED_HEADERS, "\n", PAYLOAD];
        headers.iter().chain(&rest).for_each(|part| request.update(part));
        self.seal(request)
    }

    fn seal(&self, request: Sha256) -> [u8; 64] {
        in_hex(
            self.mac.clone().chain_update(in_hex(request.finalize().into())).finalize().into_bytes().into(),
        )
    }
}

fn second_of(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn in_hex(digest: [u8; 32]) -> [u8; 64] {
    let mut text = [0; 64];
    hex::encode_to_slice(digest, &mut text).expect("two digits for each byte");
    text
}

#[cfg(test)]
mod tests {
    use super::Signer;

    /// The expected value is botocore's for the same request.
    #[test]
    fn a_signature_matches_the_aws_sdk() {
        let signer = Signer::new("access".into(), "secret".into(), "eu-west-1".into());
        let moment = signer.moment(humantime::parse_rfc3339("2024-02-29T12:34:56Z").unwrap());
        let signature = moment.sign("PUT", &[b"/bucket", b"/a%20b"], "store.example:9000");
        assert_eq!(
            str::from_utf8(&signature),
            Ok("37246a53004d4c362951e699b470e22231c1d497a979e9139a263b1fee17aa14")
        );
    }
}
