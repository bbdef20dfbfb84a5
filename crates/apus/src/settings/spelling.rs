//! What a misspelt name was meant to be.

/// The known name that `given` most likely stands for: one a slip of the fingers away, failing that one
/// that it is the end of (a setting outside its section), failing that one that it extends.
pub(super) fn likely<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = words(given);
    let ranked = known.into_iter().filter_map(|name| Some((distance(&given, &words(name))?, name)));
    ranked.min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}

fn words(name: &str) -> Vec<String> {
    name.split(['.', '_', '-']).map(str::to_lowercase).collect()
}

fn distance(given: &[String], known: &[String]) -> Option<(u8, usize)> {
    let slips = |given: &[String], known: &[String]| {
        let (given, known) = (given.concat(), known.concat());
        let allowed = (known.len() / 3).clamp(1, 3);
        let comparable = given.len().abs_diff(known.len()) <= allowed;
        comparable.then(|| strsim::osa_distance(&given, &known)).filter(|&slips| slips <= allowed)
    };
    let end_of_known = &known[known.len().saturating_sub(given.len())..];
    let extends = given.starts_with(known) || known.starts_with(given);
    (slips(given, known).map(|slips| (0, slips)))
        .or_else(|| slips(given, end_of_known).map(|slips| (1, slips)))
        .or_else(|| extends.then_some((2, given.len().abs_diff(known.len()))))
}

#[cfg(test)]
mod tests {
    use super::likely;

    #[test]
    fn a_name_is_matched_only_when_it_is_near() {
        let known = ["data", "listen", "catalog", "store.cache_size", "store.max_size"];
        for (given, meant) in [
            ("lisen", Some("listen")),
            ("Listen", Some("listen")),
            ("daat", Some("data")),
            ("catalogue", Some("catalog")),
            ("data_dir", Some("data")),
            ("store.cache-size", Some("store.cache_size")),
            ("store.cache", Some("store.cache_size")),
            ("cache_size", Some("store.cache_size")),
            ("STORE_MAX_SIZ", Some("store.max_size")),
            ("port", None),
            ("service_host", None),
            ("", None),
        ] {
            assert_eq!(likely(given, known), meant, "{given}");
        }
    }
}
