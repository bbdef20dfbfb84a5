use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{iter, thread};

/// How long a command waits for a disk that hangs.
const PATIENCE: Duration = Duration::from_secs(5);

/// What `question` finds in each folder that answers in time, in no order.
pub(super) fn ask_each<T: Send + 'static>(folders: &[PathBuf], question: fn(&Path) -> Option<T>) -> Vec<T> {
    let (sender, receiver) = mpsc::channel();
    for folder in folders {
        let (sender, folder) = (sender.clone(), folder.clone());
        thread::spawn(move || drop(sender.send(question(&folder))));
    }
    drop(sender);
    iter::from_fn(|| receiver.recv_timeout(PATIENCE).ok()).flatten().collect()
}
