//! Certificates that libpq takes and webpki doesn't: those of version 1, and those whose only name is their
//! common name. The recipe in PostgreSQL's manual makes certificates that are both.

use std::time::Duration;

use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::CN;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

const INTERMEDIATES_MAX: usize = 6;

type Algorithms = [&'static dyn SignatureVerificationAlgorithm];

pub fn of_version_1(certificate: &[u8]) -> Option<Certificate> {
    Certificate::from_der(certificate).ok().filter(|it| it.tbs_certificate.version == Version::V1)
}

/// Whether the key of `signer` made the signature, by one of these algorithms.
pub fn has_signed(signer: &Certificate, algorithms: &Algorithms, message: &[u8], signature: &[u8]) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let mut fitting = algorithms.iter().filter(|it| is_algorithm(&key.algorithm, &it.public_key_alg_id()));
    fitting.any(|it| it.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok())
}

/// rustls keeps an identifier without its outer sequence.
fn is_algorithm(identifier: &AlgorithmIdentifierOwned, contents: &[u8]) -> bool {
    identifier.to_der().is_ok_and(|der| AnyRef::from_der(&der).is_ok_and(|it| it.value() == contents))
}

/// Whether `leaf` is trusted itself or leads to an authority that is, with all of them within their dates.
pub fn is_vouched_for(
    leaf: &Certificate,
    (intermediates, trusted): (&[CertificateDer<'_>], &[CertificateDer<'_>]),
    algorithms: &Algorithms,
    now: UnixTime,
) -> bool {
    let is_current = |certificate: &Certificate| {
        let validity = &certificate.tbs_certificate.validity;
        (validity.not_before.to_unix_duration()..=validity.not_after.to_unix_duration())
            .contains(&Duration::from_secs(now.as_secs()))
    };
    let current = |all: &[CertificateDer<'_>]| {
        Vec::from_iter(all.iter().filter_map(|it| Certificate::from_der(it).ok()).filter(is_current))
    };
    let intermediates = current(&intermediates[..intermediates.len().min(INTERMEDIATES_MAX)]);
    let trusted = current(trusted);
    if !is_current(leaf) || trusted.contains(leaf) {
        return is_current(leaf);
    }
    let mut subject = leaf;
    for depth in 0..=intermediates.len() {
        let has_issued = |issuer: &Certificate| is_issued_by(subject, issuer, algorithms);
        // A root of version 1 has no way to say that it is an authority.
        let is_old_root = |it: &Certificate| it.tbs_certificate.version == Version::V1 && is_self_issued(it);
        if trusted.iter().any(|it| (is_old_root(it) || may_issue(it, depth)) && has_issued(it)) {
            return true;
        }
        match intermediates.iter().find(|it| may_issue(it, depth) && has_issued(it)) {
            Some(issuer) => subject = issuer,
            None => break,
        }
    }
    false
}

fn is_self_issued(certificate: &Certificate) -> bool {
    certificate.tbs_certificate.issuer == certificate.tbs_certificate.subject
}

fn is_issued_by(subject: &Certificate, issuer: &Certificate, algorithms: &Algorithms) -> bool {
    let is_stated = |it: &&dyn SignatureVerificationAlgorithm| {
        is_algorithm(&subject.signature_algorithm, &it.signature_alg_id())
    };
    let stated = Vec::from_iter(algorithms.iter().copied().filter(is_stated));
    subject.tbs_certificate.issuer == issuer.tbs_certificate.subject
        && (subject.tbs_certificate.to_der())
            .is_ok_and(|signed| has_signed(issuer, &stated, &signed, subject.signature.raw_bytes()))
}

/// With `depth` authorities beneath it. One with a limit that isn't judged here may not.
fn may_issue(certificate: &Certificate, depth: usize) -> bool {
    let fields = &certificate.tbs_certificate;
    let (Ok(Some((_, basic))), Ok(usage)) = (fields.get::<BasicConstraints>(), fields.get::<KeyUsage>())
    else {
        return false;
    };
    let is_judged = |id| id == BasicConstraints::OID || id == KeyUsage::OID;
    basic.ca
        && basic.path_len_constraint.is_none_or(|most| depth <= most.into())
        && usage.is_none_or(|(_, usage)| usage.key_cert_sign())
        && !limits_names(certificate)
        && fields.extensions.iter().flatten().all(|it| !it.critical || is_judged(it.extn_id))
}

fn limits_names(authority: &Certificate) -> bool {
    authority.tbs_certificate.extensions.iter().flatten().any(|it| it.extn_id == NameConstraints::OID)
}

/// As in libpq, the common name counts unless an alternative name is of the host's kind. webpki doesn't hold it to
/// an authority's limits on names, so it doesn't count if one of the `authorities` has any.
pub fn has_common_name<'a>(
    certificate: &[u8],
    mut authorities: impl Iterator<Item = &'a [u8]>,
    host: &ServerName<'_>,
) -> bool {
    let Ok(Certificate { tbs_certificate: fields, .. }) = Certificate::from_der(certificate) else {
        return false;
    };
    let Ok(alternatives) = fields.get::<SubjectAltName>() else { return false };
    let is_address = matches!(host, ServerName::IpAddress(_));
    let is_of_kind = |name: &GeneralName| match name {
        GeneralName::IpAddress(_) => is_address,
        GeneralName::DnsName(_) => !is_address,
        _ => false,
    };
    let common = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|it| it.oid == CN);
    let (Some(common), host) = (common.map(|it| it.value.value()), host.to_str()) else { return false };
    let is_named = match (common.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) if !is_address => domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => common.eq_ignore_ascii_case(host.as_bytes()),
    };
    is_named
        && !alternatives.is_some_and(|(_, names)| names.0.iter().any(is_of_kind))
        && authorities.all(|it| Certificate::from_der(it).is_ok_and(|it| !limits_names(&it)))
}
