use crate::audit::Sink;
use crate::billing::Billing;
use crate::directory::Directory;
use crate::targets::Targets;

/// What a node's APIs and its admin routes share beyond the store.
pub struct Office {
    pub directory: Directory,
    pub billing: Billing,
    pub audit: Option<Sink>,
    pub targets: Targets,
}
