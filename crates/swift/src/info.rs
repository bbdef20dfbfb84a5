//! What the server says about itself: `/info` and `/crossdomain.xml`.

use apus_gateway::resolve::LINKS_MAX;
use apus_gateway::{Rate, RateStep, Response};
use apus_store::Policy;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ALLOW, ORIGIN};
use http::{Method, StatusCode};
use serde_json::{Value, json};

use crate::access::temp_url;
use crate::call::Call;
use crate::refusal::{Refusal, Result};
use crate::settings::Settings;
use crate::{header, limits, reply, report};

const METHODS: &str = "HEAD, GET, OPTIONS";
/// The release of Swift whose API this is. Clients compare it to find out what they may use.
const SWIFT_VERSION: &str = "2.38.3";

pub fn answer(call: &Call) -> Result<Response> {
    if call.method == Method::OPTIONS {
        let mut response = reply::status(StatusCode::OK);
        response.headers_mut().insert(ALLOW, header::value(METHODS));
        return Ok(response);
    }
    if !call.is_read() {
        return Err(Refusal::not_allowed(METHODS));
    }
    let mut info = capabilities(call.settings(), call.service().policies());
    for (name, section) in call.shared.advertised.read().iter() {
        info[name] = section.clone();
    }
    let mut response = reply::content(StatusCode::OK, "application/json; charset=UTF-8", info.to_string());
    if let Some(origin) = call.headers.get(ORIGIN) {
        response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
        response.headers_mut().insert(ACCESS_CONTROL_EXPOSE_HEADERS, header::value("x-trans-id"));
    }
    Ok(response)
}

pub fn cross_domain_policy(settings: &Settings) -> Response {
    let document = format!(
        "<?xml version=\"1.0\"?>\n\
         <!DOCTYPE cross-domain-policy SYSTEM \"http://www.adobe.com/xml/dtds/cross-domain-policy.dtd\" >\n\
         <cross-domain-policy>\n{}\n</cross-domain-policy>",
        settings.cross_domain_policy
    );
    reply::content(StatusCode::OK, "application/xml", document)
}

fn capabilities(settings: &Settings, policies: &[Policy]) -> Value {
    let rates = &settings.rate_limits;
    let steps =
        |steps: &[RateStep]| Value::from_iter(steps.iter().map(|step| json!([step.objects, step.rate])));
    let mut info = json!({
        "apus": {"version": env!("CARGO_PKG_VERSION")},
        "swift": core(settings, policies),
        "account_quotas": {},
        "bulk_delete": {"max_deletes_per_request": limits::BULK_DELETES, "max_failed_deletes": limits::BULK_FAILURES},
        "bulk_upload": {
            "max_containers_per_extraction": limits::EXTRACTED_CONTAINERS,
            "max_failed_extractions": limits::BULK_FAILURES,
        },
        "container_quotas": {},
        "crossdomain": {},
        "etag_quoter": {"enable_by_default": settings.quote_etags},
        "formpost": {"allowed_digests": settings.allowed_digests},
        "object_versioning": {},
        "ratelimit": {
            "account_ratelimit": rates.container_changes.map_or(0.0, Rate::per_second),
            "max_sleep_time_seconds": rates.max_wait.as_secs_f64(),
            "container_ratelimits": steps(&rates.object_writes),
            "container_listing_ratelimits": steps(&rates.listings),
        },
        "slo": {
            "max_manifest_segments": limits::MANIFEST_SEGMENTS,
            "max_manifest_size": limits::MANIFEST_BYTES,
            "min_segment_size": 1,
            "yield_frequency": report::HEARTBEAT.as_secs(),
            "allow_async_delete": true,
        },
        "staticweb": {},
        "symlink": {"symloop_max": LINKS_MAX, "static_links": true},
        "tempauth": {"account_acls": true},
        "tempurl": {
            "methods": temp_url::METHODS,
            "allowed_digests": settings.allowed_digests,
            "incoming_remove_headers": temp_url::IGNORED_HEADERS,
            "incoming_allow_headers": [],
            "outgoing_remove_headers": [format!("{}*", temp_url::HIDDEN_PREFIX)],
            "outgoing_allow_headers": [format!("{}*", temp_url::SHOWN_PREFIX)],
        },
        "versioned_writes": {"allowed_flags": ["x-versions-location", "x-history-location"]},
    });
    if !settings.storage_domains.is_empty() {
        info["domain_remap"] = json!({"default_reseller_prefix": null});
    }
    if settings.read_only.enabled {
        info["read_only"] = json!({});
    }
    info
}

fn core(settings: &Settings, policies: &[Policy]) -> Value {
    let describe = |policy: &Policy| {
        let names = [std::slice::from_ref(&policy.name), &policy.aliases].concat();
        let mut description = json!({"name": policy.name, "aliases": names.join(", ")});
        if policy.default {
            description["default"] = true.into();
        }
        description
    };
    json!({
        "version": SWIFT_VERSION,
        "policies": Value::from_iter(policies.iter().filter(|policy| !policy.retired).map(describe)),
        "strict_cors_mode": true,
        "allow_account_management": true,
        "account_autocreate": true,
        "allow_open_expired": settings.allow_open_expired,
        "max_file_size": settings.max_file_size.as_u64(),
        "max_meta_name_length": limits::METADATA_NAME,
        "max_meta_value_length": limits::METADATA_VALUE,
        "max_meta_count": limits::METADATA_ITEMS,
        "max_meta_overall_size": limits::METADATA_TOTAL,
        "max_header_size": limits::HEADER_VALUE,
        "max_request_line": limits::REQUEST_LINE,
        "max_object_name_length": limits::OBJECT_NAME,
        "max_container_name_length": limits::CONTAINER_NAME,
        "max_account_name_length": limits::ACCOUNT_NAME,
        "container_listing_limit": limits::LISTING_ENTRIES,
        "account_listing_limit": limits::LISTING_ENTRIES,
        "extra_header_count": 0,
    })
}
