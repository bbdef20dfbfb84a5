//! Accounts' requests and traffic.

use apus_store::users::Traffic;
use apus_store::{AccountName, Store};
use jiff::civil::{Date, date};
use serde::{Deserialize, Serialize};

use super::{Refusal, Result};

const EPOCH: Date = date(1970, 1, 1);

#[derive(Serialize, Deserialize)]
pub struct MonthOfTraffic {
    pub account: String,
    /// As `2030-01`, in UTC.
    pub month: String,
    #[serde(flatten)]
    pub total: Traffic,
    /// From the first on.
    pub days: Vec<Traffic>,
}

/// Without a `month`, it is the present one.
pub(super) async fn month(store: &Store, account: &str, month: Option<&str>) -> Result<MonthOfTraffic> {
    let today = || EPOCH.checked_add(store.now().since_epoch()).ok();
    let first = month
        .map_or_else(today, |month| format!("{}-01", month.trim()).parse().ok())
        .map(Date::first_of_month);
    let start = first.and_then(|first| u32::try_from((first - EPOCH).get_days()).ok());
    let (first, start) = first.zip(start).ok_or_else(|| Refusal::bad_request("write a month as 2030-01"))?;
    let days =
        store.traffic(&AccountName::new(account)?, start..start + first.days_in_month() as u32).await?;
    let mut total = Traffic::default();
    days.iter().for_each(|day| total += *day);
    Ok(MonthOfTraffic { account: account.into(), month: first.strftime("%Y-%m").to_string(), total, days })
}
