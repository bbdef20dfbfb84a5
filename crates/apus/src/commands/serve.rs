//! `apus serve`

use std::process::ExitCode;

use anyhow::{Context, Result};
use apus_auth::User;
use apus_gateway::Middleware;

use super::flags::SettingsFlags;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    settings: SettingsFlags,

    /// The address of the API; port 0 takes any free one [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// The owner of an account; may be repeated [default: one with a random key]
    // Parsed later, because clap's complaints and help would repeat the key.
    #[arg(long, value_name = "ACCOUNT:USER:KEY", env = "APUS_USER", hide_env_values = true)]
    user: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut settings = arguments.settings.load()?;
    settings.listen = arguments.listen.unwrap_or(settings.listen);
    let users = arguments.user.iter().filter(|text| !text.is_empty()).map(|text| text.parse());
    let users: Vec<User> = users.collect::<Result<_, _>>().context("--user or APUS_USER")?;
    settings.users.retain(|known| users.iter().all(|user| user.name != known.name));
    settings.users.extend(users);
    crate::serve(settings, Middleware::default())?;
    Ok(ExitCode::SUCCESS)
}
