//! The parts of a multipart object, under the names that Swift gives their segments:
//! `CONTAINER+segments/OBJECT/UPLOAD/NUMBER`.
//!
//! They belong to their object, and go with it. They can be read by name, since some clients copy a large
//! object segment by segment; deleting one finds nothing.

use apus_gateway::resolve::{Manifest, Reference, Segment};
use apus_store::{ContainerName, Kind, Object, ObjectName, Store, Whole};

use crate::call::Call;
use crate::listing::iso_time;
use crate::object::{Content, Opened};
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};

const CONTAINER_ENDING: &str = "+segments";

pub async fn manifest(store: &Store, path: &ObjectPath, object: &Object) -> Result<Manifest> {
    let Kind::Multipart(assembly) = &object.kind else { return Err(Refusal::not_found()) };
    let container = ContainerName::new(&format!("{}{CONTAINER_ENDING}", path.container))?;
    let mut segments = Vec::new();
    for ((number, range), etag) in store.part_ranges(object).await?.zip(store.part_etags(object).await?) {
        segments.push(Segment::Object(Box::new(Reference {
            container: container.clone(),
            object: ObjectName::new(&format!("{}/{}/{number}", path.object, assembly.upload))?,
            whole: Whole { size: range.end - range.start, etag },
            range: None,
            is_manifest: false,
            content_type: Some(object.attributes.content_type.clone()),
            last_modified: Some(iso_time(object.created)),
        })));
    }
    Ok(Manifest { segments })
}

/// Opens `path`, which is in no container that exists, if it names a part of an object that the call may read.
pub async fn open_part(call: &Call, path: &ObjectPath) -> Result<Opened> {
    let owner = || {
        let container = ContainerName::new(path.container.strip_suffix(CONTAINER_ENDING)?).ok()?;
        let object = ObjectName::new(path.object.rsplitn(3, '/').nth(2)?).ok()?;
        Some(ObjectPath { account: path.account.clone(), container, object })
    };
    let owner = owner().ok_or_else(Refusal::not_found)?;
    let object = call.resolver().fetch(&owner).await?;
    let manifest = manifest(call.store(), &owner, &object).await?;
    for (segment, range) in manifest.segments.iter().zip(manifest.ranges()) {
        if let Segment::Object(part) = segment
            && part.object == path.object
        {
            let (size, etag, content) = (part.whole.size, part.whole.etag, Content::Stored(range.start));
            return Ok(Opened { size, etag, content, ..Opened::stored(object) });
        }
    }
    Err(Refusal::not_found())
}
