//! Host names that stand for an account or a container: `[container.]account.DOMAIN`.

use apus_auth::Resellers;

use crate::refusal::{Refusal, Result};

/// The path that `host` stands for, such as `/v1/AUTH_shop/photos`.
pub fn root(host: &str, domains: &[String], resellers: &Resellers) -> Result<Option<String>> {
    let host = host.rsplit_once(':').map_or(host, |(name, _port)| name);
    let Some(labels) = domains.iter().find_map(|domain| {
        let domain = domain.trim_start_matches('.');
        let (labels, ending) = host.split_at_checked(host.len().checked_sub(domain.len())?)?;
        labels.strip_suffix('.').filter(|_| ending.eq_ignore_ascii_case(domain))
    }) else {
        return Ok(None);
    };
    let (container, account) =
        labels.split_once('.').map_or((None, labels), |(first, rest)| (Some(first), rest));
    if account.contains('.') || labels.contains('/') {
        return Err(Refusal::bad_request("Bad domain in host header"));
    }
    // Host names hold no underscore and browsers lower their case, so `auth-shop` is `AUTH_shop`.
    let account = if account.contains('_') { account.to_owned() } else { account.replacen('-', "_", 1) };
    Ok(resellers.all_prefixes().find_map(|prefix| {
        let (start, name) = account.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then(|| match container {
            Some(container) => format!("/v1/{prefix}{name}/{container}"),
            None => format!("/v1/{prefix}{name}"),
        })
    }))
}

#[cfg(test)]
mod tests {
    use apus_auth::{Resellers, Settings};

    #[test]
    fn a_host_under_a_storage_domain_names_an_account_or_container() {
        let resellers = Resellers::new(Settings::default().resellers).unwrap();
        for (host, expected) in [
            ("auth-my-shop.example.net:8080", Ok(Some("/v1/AUTH_my-shop"))),
            ("photos.AUTH_shop.Example.NET", Ok(Some("/v1/AUTH_shop/photos"))),
            ("www.example.net", Ok(None)),
            ("example.net", Ok(None)),
            ("auth-shop.badexample.net", Ok(None)),
            ("a.b.auth-shop.example.net", Err(400)),
        ] {
            let root = super::root(host, &["example.net".into()], &resellers);
            assert_eq!(
                root.as_ref().map(Option::as_deref).map_err(|no| no.status().as_u16()),
                expected,
                "{host}"
            );
        }
    }
}
