//! `/_apus/metrics`, for Prometheus.

mod catalog_log;
mod exposition;
mod resources;
mod status;

use apus_gateway::{Api, Context, Request, Response};
use apus_store::{Activity, CodingActivity, Store};
use http::StatusCode;

use self::exposition::{CONTENT_TYPE, Exposition};
use crate::Front;
use crate::api::{self, Refusal, Result, Right};
use crate::shared::Shared;
use crate::traffic::Traffic;

pub(crate) async fn answer(
    front: &Front<impl Api>,
    mut request: Request,
    context: &mut Context,
) -> Result<Response> {
    let admin = &*front.admin;
    if !admin.node.metrics.admits(request.headers()) {
        if !request.headers().contains_key(api::TOKEN) {
            let ways = "send metrics.token as a bearer token, or an admin's token as X-Auth-Token";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, ways));
        }
        api::authorize(front, &mut request, context, Right::Admin).await?;
    }
    let mut page = Exposition::default();
    requests(&mut page, admin.observer.traffic.as_ref().ok_or_else(Refusal::no_metrics)?);
    process(&mut page, admin);
    of_any_role(&mut page, &admin.node.store).await;
    let (readiness, health) = tokio::join!(admin.node.store.readiness(), admin.status.get(&admin.node.store));
    page.gauge("apus_catalog_up", "Whether the catalog has just taken a commit.")
        .value(u8::from(readiness.catalog_commits));
    if let Some(log) = admin.node.store.catalog_log() {
        catalog_log::describe(&mut page, &log);
        catalog_log::checkpoint_age(&mut page, log).await;
    }
    page.gauge("apus_ready", "Whether this process can take a write.").value(u8::from(readiness.is_ready()));
    let survey = health.as_deref().and_then(|health| Some((health, health.status.as_ref()?)));
    page.gauge("apus_status_up", "Whether the disks and volumes could be surveyed.")
        .value(u8::from(survey.is_some()));
    if let Some((health, status)) = survey {
        page.gauge("apus_healthy", "Whether the status shows no problem.")
            .value(u8::from(health.healthy && readiness.is_ready()));
        page.gauge("apus_destruction_held", "Whether expiry waits for an operator after a recovery.")
            .value(u8::from(health.warnings.iter().any(|warning| warning.kind == "destruction_held")));
        page.gauge("apus_lock_containers", "Containers with object lock.").value(health.lock_containers);
        status::volumes(&mut page, status);
        status::encryption(&mut page, health.encryption.as_ref());
        status::brakes(&mut page, health);
        status::targets(&mut page, &health.targets);
        status::policies(&mut page, &health.policies);
        status::processes(&mut page, &health.processes);
        status::disks(&mut page, &status.disks);
    }
    Ok(api::content(StatusCode::OK, CONTENT_TYPE, page.text))
}

pub(crate) async fn of_storage_node(store: &Store) -> Response {
    let mut page = Exposition::default();
    of_any_role(&mut page, store).await;
    page.gauge("apus_ready", "Whether one of this node's disks works.")
        .value(u8::from(store.working_local_disks() > 0));
    api::content(StatusCode::OK, CONTENT_TYPE, page.text)
}

async fn of_any_role(page: &mut Exposition, node: &Store) {
    page.gauge("apus_build_info", "The version of Apus.")
        .sample(&[("version", env!("CARGO_PKG_VERSION"))], 1);
    page.gauge("apus_feature_level", "The store's feature level.").value(node.level());
    page.gauge("apus_working_disks", "This process's own disks that work.").value(node.working_local_disks());
    resources::describe(page).await;
    store(page, node.activity());
    coding(page, node.coding_activity());
    for (counter, count) in node.upkeep_progress() {
        page.counter(&format!("apus_upkeep_{}_total", counter.name()), counter.help()).value(count);
    }
}

fn requests(page: &mut Exposition, traffic: &Traffic) {
    let all: Vec<_> = traffic.series().collect();
    page.counter("apus_requests_total", "Requests answered, by the class of their status.");
    for series in &all {
        for (status, count) in series.answers {
            page.sample(
                &[("api", series.protocol.name()), ("method", series.method), ("status", status)],
                count,
            );
        }
    }
    page.histogram("apus_request_duration_seconds", "From a request's head to the head of its answer.");
    for series in all.iter().filter(|series| series.latency.count() > 0) {
        page.distribution(&[("api", series.protocol.name()), ("method", series.method)], &series.latency);
    }
    page.counter("apus_received_bytes_total", "Bytes in requests' bodies.")
        .value(traffic.received_bytes.total());
    page.counter("apus_sent_bytes_total", "Bytes in answers' bodies.").value(traffic.sent_bytes.total());
}

fn process(page: &mut Exposition, admin: &Shared) {
    let Shared { node, observer, .. } = admin;
    let expiry = node.certificate_expiry.as_ref().map(|it| it.load(std::sync::atomic::Ordering::Relaxed));
    if let Some(seconds) = expiry.filter(|&seconds| seconds > 0) {
        page.gauge("apus_certificate_expiry_timestamp_seconds", "When the TLS certificate in use expires.")
            .value(seconds);
    }
    page.gauge("apus_connections", "Clients' open connections.").value(node.connections.open());
    page.gauge("apus_connections_limit", "The most connections at once.").value(node.connections.limit());
    page.counter("apus_failed_sign_ins_total", "Wrong keys and S3 signatures.")
        .value(node.auth.failed_sign_ins());
    page.counter("apus_access_log_dropped_lines_total", "Lines that the log's destination didn't take.")
        .value(observer.log.as_ref().map_or(0, |log| log.dropped_lines()));
    page.counter("apus_audit_log_dropped_lines_total", "Lines that the audit log's destination didn't take.")
        .value(admin.audit_log.as_ref().map_or(0, |log| log.dropped_lines()));
    page.counter(
        "apus_denied_requests_total",
        "Requests, and items of batches, for which the caller had no right.",
    )
    .value(admin.office.billing.denials.total());
}

fn coding(page: &mut Exposition, activity: &CodingActivity) {
    for (name, help, counter) in [
        (
            "recoded_volumes",
            "Volumes that were written again as shards, or as copies.",
            &activity.recoded_volumes,
        ),
        ("recoded_bytes", "The lengths of those volumes.", &activity.recoded_bytes),
        ("written_bytes", "Bytes that recoding wrote, on all disks together.", &activity.written_bytes),
        ("failed_read_backs", "Times that new shards didn't read as written.", &activity.failed_read_backs),
        ("degraded_reads", "Reads that were decoded from other shards.", &activity.degraded_reads),
    ] {
        page.counter(&format!("apus_erasure_{name}_total"), help).value(counter.total());
    }
}

fn store(page: &mut Exposition, activity: &Activity) {
    page.histogram("apus_flush_duration_seconds", "Writing one batch, and flushing it on every copy.")
        .distribution(&[], &activity.flushes.distribution());
    page.histogram("apus_catalog_duration_seconds", "Calls to the catalog.")
        .distribution(&[("call", "read")], &activity.catalog_reads.distribution())
        .distribution(&[("call", "commit")], &activity.catalog_commits.distribution());
    for (name, help, counter) in [
        ("apus_flush_failures_total", "Batches that a disk failed.", &activity.failed_flushes),
        ("apus_batch_records_total", "Records in flushed batches.", &activity.flushed_records),
        ("apus_batch_bytes_total", "Bytes in flushed batches, of one copy.", &activity.flushed_bytes),
        ("apus_cache_hits_total", "Records that were read from memory.", &activity.cache_hits),
        ("apus_cache_misses_total", "Records that the cache didn't have.", &activity.cache_misses),
        ("apus_shared_copies_total", "Copies and renames that moved no bytes.", activity.sharing().0),
        ("apus_shared_bytes_total", "The bytes that those share with their sources.", activity.sharing().1),
        ("apus_catalog_errors_total", "Calls to the catalog that failed.", &activity.catalog_errors),
    ] {
        page.counter(name, help).value(counter.total());
    }
}
