//! The console's files, which are part of the binary.

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../console/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "access.js",
    "accounts.js",
    "admin.css",
    "base.css",
    "chart.js",
    "containers.js",
    "deletion.js",
    "details.js",
    "dialogs.js",
    "disks.js",
    "dom.js",
    "files.css",
    "format.js",
    "health.js",
    "keys.js",
    "link.js",
    "listing.js",
    "logo.svg",
    "main.js",
    "objects.js",
    "overview.js",
    "parts.js",
    "quota.js",
    "routes.js",
    "rules.js",
    "server.js",
    "session.js",
    "settings.js",
    "sign-in.js",
    "storage.js",
    "transfer.js",
    "uploads.js",
    "users.js",
    "versions.js",
    "xml.js",
];

/// A file's content type and text.
pub(super) fn find(name: &str) -> Option<(&'static str, &'static str)> {
    let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
    let kind = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((kind, text))
}
