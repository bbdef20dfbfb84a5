//! What a process's settings may do to the catalog's policies: add one, name it, and raise its copies.

use std::collections::BTreeSet;

use apus_catalog::{Catalog, Outcome, Transaction};

use super::{COPIES_MAX, PolicySettings, code_by_default, is_valid_name, read};
use crate::conflicts::ATTEMPTS_MAX;
use crate::rows::{Pages, Policy, PolicyId, PutRow, keys};
use crate::{Error, Result, contended};

const UNNAMED: &str = "Policy-0";

/// Records `settings` in the catalog, and returns every policy that it knows, in order of id.
pub async fn register(
    catalog: &dyn Catalog,
    settings: &[PolicySettings],
    default_copies: u8,
) -> Result<Vec<Policy>> {
    validate(settings).map_err(Error::Unusable)?;
    for _ in 0..ATTEMPTS_MAX {
        let (known, stored) = read(catalog).await?;
        let marks = Pages::new(catalog, keys::all_chosen_copies()).all().await?;
        let chosen = marks.iter().filter_map(|(key, _)| key.last().copied().map(PolicyId)).collect();
        let policies = merge(known.clone(), settings, default_copies, &chosen).map_err(Error::Unusable)?;
        // A node that is given another disk because it is full has to start.
        let mut transaction = Transaction::freeing_space();
        transaction.check(keys::policies(), stored);
        transaction.put_row(keys::policies(), &policies);
        let names_copies =
            |new: &Policy| settings.iter().any(|it| it.name == new.name && it.copies.is_some());
        let implied =
            policies[known.len()..].iter().filter(|new| !names_copies(new)).map(|new| new.id).collect();
        code_by_default(catalog, &mut transaction, implied).await?;
        if policies == known || catalog.commit(transaction).await? == Outcome::Committed {
            report(&known, &policies, settings);
            return Ok(policies);
        }
    }
    Err(contended())
}

fn validate(settings: &[PolicySettings]) -> Result<(), String> {
    let names: Vec<_> = settings.iter().flat_map(PolicySettings::names).collect();
    for (index, name) in names.iter().enumerate() {
        if !is_valid_name(name) {
            return Err(format!("the storage policy name {name:?} may hold only letters, digits and dashes"));
        }
        if names[..index].iter().any(|earlier| earlier.eq_ignore_ascii_case(name)) {
            return Err(format!("the storage policy name {name:?} is used twice; rename one"));
        }
    }
    if let Some(policy) =
        settings.iter().find(|policy| !(1..=COPIES_MAX).contains(&policy.copies.unwrap_or(1)))
    {
        return Err(format!("the storage policy {:?} must keep from 1 to {COPIES_MAX} copies", policy.name));
    }
    if settings.iter().filter(|policy| policy.default).count() > 1 {
        return Err("more than one storage policy is marked as the default; keep one".into());
    }
    Ok(())
}

/// `chosen` are the policies whose copies a command has set, which `default_copies` doesn't raise.
fn merge(
    mut policies: Vec<Policy>,
    settings: &[PolicySettings],
    default_copies: u8,
    chosen: &BTreeSet<PolicyId>,
) -> Result<Vec<Policy>, String> {
    let has_default = policies.iter().any(|policy| policy.default);
    let unnamed = [PolicySettings { name: UNNAMED.into(), ..PolicySettings::default() }];
    let means_unnamed = settings.is_empty()
        && (!has_default || policies.iter().any(|policy| !policy.retired && policy.name == UNNAMED));
    let listed = if means_unnamed { &unnamed } else { settings };

    let mut indexes = Vec::new();
    for wanted in listed {
        let same = |index: &usize| {
            !indexes.contains(index) && wanted.names().any(|name| policies[*index].is_named(name))
        };
        let rank = |&index: &usize| (policies[index].retired, !policies[index].is_named(&wanted.name));
        let index = (0..policies.len()).filter(same).min_by_key(rank).unwrap_or(policies.len());
        if index == policies.len() {
            policies.push(Policy::new(index, &wanted.name, 0).ok_or("at most 256 storage policies fit")?);
        }
        let policy = &mut policies[index];
        let implied = if chosen.contains(&policy.id) { 1 } else { default_copies };
        policy.copies = policy.copies.max(wanted.copies.unwrap_or(implied));
        (policy.name, policy.aliases, policy.retired) = (wanted.name.clone(), wanted.aliases.clone(), false);
        indexes.push(index);
    }
    require_distinct_names(&policies)?;

    // Being listed first is not enough to give new containers fewer copies.
    let present_copies = policies.iter().find(|policy| policy.default).map_or(0, |policy| policy.copies);
    let first = indexes.first().filter(|&&first| policies[first].copies >= present_copies);
    let marked = listed.iter().position(|policy| policy.default).map(|position| &indexes[position]);
    if let Some(&default) = marked.or(first).filter(|_| !settings.is_empty() || !has_default) {
        policies.iter_mut().enumerate().for_each(|(index, policy)| policy.default = index == default);
    }
    Ok(policies)
}

fn require_distinct_names(policies: &[Policy]) -> Result<(), String> {
    let offered = || policies.iter().filter(|policy| !policy.retired);
    for policy in offered() {
        for name in policy.aliases.iter().chain([&policy.name]) {
            if let Some(other) = offered().find(|other| other.id != policy.id && other.is_named(name)) {
                return Err(format!(
                    "the storage policies {:?} and {:?} would both answer to {name:?}; drop that alias, \
                     or first retire one with `apus policy retire`",
                    policy.name, other.name
                ));
            }
        }
    }
    Ok(())
}

/// Logs what has changed, and what the settings asked for in vain.
fn report(known: &[Policy], policies: &[Policy], settings: &[PolicySettings]) {
    for (index, policy) in policies.iter().enumerate().filter(|_| !known.is_empty()) {
        let (name, copies, before) = (&policy.name, policy.copies, known.get(index));
        if before.is_none_or(|before| (before.copies, before.default) != (copies, policy.default)) {
            tracing::info!(%name, copies, is_default = policy.default, "the settings changed a storage policy");
        }
        let Some(position) = settings.iter().position(|wanted| !policy.retired && wanted.name == *name)
        else {
            continue;
        };
        if let Some(fewer) = settings[position].copies.filter(|&wanted| wanted < copies) {
            tracing::warn!(
                "the storage policy {name} keeps its {copies} copies, though the settings say {fewer}; \
                 to lower them, run `apus policy set {name} --copies {fewer} --yes`"
            );
        }
        if position == 0 && !policy.default && settings.iter().all(|wanted| !wanted.default) {
            tracing::warn!(
                "the storage policy {name} is listed first, but keeps fewer copies than the default; \
                 to make it the default, give it `default = true`"
            );
        }
    }
}
