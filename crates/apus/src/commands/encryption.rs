//! `apus encryption`

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use apus_admin::api::KmsKey;
use apus_store::EncryptionStatus;
use bytesize::ByteSize;

use super::admin_flags::{AdminFlags, CallFlags};
use super::output::{counted, harmless};
use super::report::Report;
use crate::{process, root_keys};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a new root key, for encryption.key_file
    Keygen {
        /// It must not exist, and belongs on no data disk
        file: PathBuf,
    },
    /// Wrap the key ring with the root key of the node's settings; no data is rewritten
    Rotate(AdminFlags),
    /// Replace the secret that signs tokens, which ends every token and session
    RotateTokens(AdminFlags),
    /// Encrypt, in the background, what was stored before the store had a root key
    Apply(AdminFlags),
    /// Add and list the keys that SSE-KMS can name
    #[command(subcommand)]
    Key(KeyAction),
}

#[derive(clap::Subcommand)]
enum KeyAction {
    /// Add a key to the ring, unless it has one of this name
    Add {
        name: String,
        #[command(flatten)]
        flags: CallFlags,
    },
    /// List the ring's keys; those in Vault aren't among them
    List(CallFlags),
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let order = |flags: AdminFlags, route: &str, done: &str| {
        process::block_on(async {
            Ok(flags.connect().await?.post::<()>(&["encryption", route], &()).await?)
        })?;
        Report::new().line(done)
    };
    match arguments.action {
        Action::Keygen { file } => {
            root_keys::file::generate(&file)?;
            Report::new().line(format_args!(
                "Wrote a root key to {}. Keep a copy elsewhere: without it, all that it encrypts is lost.",
                file.display()
            ))
        }
        Action::Rotate(flags) => order(
            flags,
            "rotate",
            "The ring is wrapped by the present root key. Keep any former one for as long as backups from before.",
        ),
        Action::RotateTokens(flags) => {
            order(flags, "rotate-tokens", "Every token and session has ended. Clients sign in again.")
        }
        Action::Apply(flags) => {
            order(flags, "apply", "What is in clear is being encrypted. `apus status` says how much is left.")
        }
        Action::Key(KeyAction::Add { name, flags }) => process::block_on(async {
            let key: KmsKey =
                flags.admin.connect().await?.post(&["encryption", "keys"], &KmsKey { name }).await?;
            flags.output.print(&key, |key| harmless(format!("Clients can name the KMS key {}.", key.name)))
        }),
        Action::Key(KeyAction::List(flags)) => process::block_on(async {
            let keys: Vec<KmsKey> = flags.admin.connect().await?.get(&["encryption", "keys"]).await?;
            flags.output.print(&keys, |keys| {
                Vec::from_iter(keys.iter().map(|key| harmless(key.name.clone()))).join("\n")
            })
        }),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// The lines of `apus status`.
pub fn describe(status: &EncryptionStatus) -> [String; 2] {
    let root = status.vault_key.as_ref().map_or("a key file".into(), |name| format!("Vault's key {name}"));
    let since = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(status.rotated));
    let clear = status.clear.as_ref().map_or("nothing".into(), |clear| {
        let state = match (clear.is_counting, clear.is_applying) {
            (true, _) => "; still counting",
            (false, true) => "; being encrypted",
            (false, false) => "",
        };
        let (bytes, garbage) = (ByteSize(clear.bytes), ByteSize(clear.garbage_bytes));
        format!("{} with {bytes}, and at most {garbage} of garbage{state}", counted(clear.objects, "object"))
    });
    [harmless(format!("Keys:    encrypted under {root}, since {since}")), format!("Clear:   {clear}")]
}
