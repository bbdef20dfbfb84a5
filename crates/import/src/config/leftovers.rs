//! The options that have no setting in Apus: which of them it has no need of, and why.

use super::paste::is_true;

/// A reason, and the options that it covers. A `*` at either end of one stands for anything.
const NEEDLESS: [(&str, &str); 7] = [
    (
        "Apus sizes its own workers and buffers",
        "workers max_clients backlog keep_idle bind_timeout stale_worker_timeout eventlet_debug *_chunk_size \
         *concurrency yield_frequency clock_accuracy delete_container_retry_count rate_limit_* max_get_time",
    ),
    (
        "Apus has no rings, replicas to poll or shards",
        "swift_dir swift_hash_path_* *node_timeout conn_timeout post_quorum_timeout error_suppression_* \
         sorting_method timing_expiry concurrent_* concurrency_timeout request_node_count read_affinity \
         write_affinity* rebalance_missing_* log_handoffs diskfile_module ec_* write_legacy_ec_crc \
         expiring_objects_* auto_create_account_prefix",
    ),
    (
        "Apus has no memcached",
        "memcache* memcached_servers cache recheck_* *_skip_cache_pct namespace_* signing_dir secret_cache_duration",
    ),
    (
        "Apus logs to standard error and serves metrics itself",
        "log_* access_log_* statsd_* reveal_sensitive_prefix",
    ),
    ("the service manager sets this", "user nice_priority ionice_*"),
    ("Apus signs its own tokens", "*fernet_key* storage_url_scheme"),
    (
        "Apus asks Keystone's url directly, and always lets a request without a token go on",
        "auth_type auth_plugin auth_version auth_uri www_authenticate_uri delay_auth_decision interface \
         region_name include_service_catalog service_token_roles_required auth_pipeline_check is_admin",
    ),
];

/// Options for which Apus behaves as Swift does with this value, by the kind of their section.
const FIXED: [(&str, &str); 11] = [
    ("", "allow_overrides=true insecure=false"),
    (
        "proxy",
        "account_autocreate=true allow_account_management=true strict_cors_mode=true expose_info=true \
         max_containers_per_account=0 require_proxy_protocol=false",
    ),
    (
        "swift-constraints",
        "max_meta_name_length=128 max_meta_value_length=256 max_meta_count=90 max_meta_overall_size=4096 \
         max_header_size=8192 max_request_line=8192 extra_header_count=0 max_object_name_length=1024 \
         container_listing_limit=10000 account_listing_limit=10000 max_account_name_length=256 \
         max_container_name_length=256 valid_api_versions=v1,v1.0",
    ),
    ("storage-policy", "policy_type=replication deprecated=false"),
    ("tempauth", "auth_prefix=/auth/"),
    (
        "bulk",
        "max_containers_per_extraction=10000 max_failed_extractions=1000 max_deletes_per_request=10000 \
         max_failed_deletes=1000",
    ),
    ("slo", "max_manifest_segments=1000 max_manifest_size=8388608 allow_async_delete=true"),
    ("versioned_writes", "allow_versioned_writes=true allow_object_versioning=true"),
    (
        "s3api",
        "s3_acl=true allow_multipart_uploads=true max_bucket_listing=1000 max_parts_listing=1000 \
         max_multi_delete_objects=1000 max_upload_part_num=10000 min_segment_size=5242880",
    ),
    ("symlink", "symloop_max=2"),
    (
        "tempurl",
        "methods=GET,HEAD,PUT,POST,DELETE incoming_remove_headers=x-timestamp,x-open-expired \
         outgoing_remove_headers=x-object-meta-* outgoing_allow_headers=x-object-meta-public-*",
    ),
];

/// Why the option isn't needed. `None` means that it is not supported.
pub fn reason(kind: &str, key: &str, value: &str) -> Option<&'static str> {
    let fits = |pattern: &str| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(_), Some(_)) => key.contains(pattern.trim_matches('*')),
        (Some(ending), None) => key.ends_with(ending),
        (None, Some(start)) => key.starts_with(start),
        (None, None) => key == pattern,
    };
    if let Some((reason, _)) = NEEDLESS.iter().find(|(_, patterns)| patterns.split_whitespace().any(fits)) {
        return Some(reason);
    }
    let is_same = match fixed_value(kind, key) {
        Some(switch @ ("true" | "false")) => is_true(value) == (switch == "true"),
        Some(fixed) => fixed.split(',').eq(value.split([',', ' ']).filter(|word| !word.is_empty())),
        None => value.is_empty(),
    };
    is_same.then_some("Apus always behaves so")
}

pub fn fixed_value(kind: &str, key: &str) -> Option<&'static str> {
    let fitting = FIXED.iter().filter(|(owner, _)| owner.is_empty() || *owner == kind);
    fitting
        .flat_map(|(_, pairs)| pairs.split_whitespace())
        .find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}
