//! The parts of a multipart object, under the names that Swift gives their segments:
//! `CONTAINER+segments/OBJECT/UPLOAD/NUMBER`.
//!
//! They belong to their object, and go with it. They can be read by name, since some clients copy a large
//! object segment by segment; deleting one finds nothing.

use apus_gateway::resolve::{Manifest, Reference, Segment};
use apus_service::memory::Loan;
use apus_service::{Opened, Operation, View};
use apus_store::{ContainerName, Kind, ObjectName, Whole};

use crate::call::Call;
use crate::listing::iso_time;
use crate::path::ObjectPath;
use crate::refusal::{Refusal, Result};

const CONTAINER_ENDING: &str = "+segments";
/// What a segment takes in memory and as JSON, beyond its names and type.
const SEGMENT_BYTES: usize = 1024;

pub async fn manifest(call: &Call, path: &ObjectPath, opened: &Opened) -> Result<(Manifest, Loan)> {
    let (object, mut loan) = (&opened.object, Loan::default());
    let Kind::Multipart(assembly) = &object.kind else { return Err(Refusal::not_found()) };
    let container = ContainerName::new(&format!("{}{CONTAINER_ENDING}", path.container))?;
    let text_bytes = path.container.len() + path.object.len() + object.attributes.content_type.len();
    loan.cover(usize::from(assembly.parts) * (SEGMENT_BYTES + 3 * text_bytes)).await?;
    let mut segments = Vec::new();
    for (number, range, etag) in call.service().numbered_parts(opened).await? {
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
    Ok((Manifest { segments }, loan))
}

/// Opens `path`, which is in no container that exists, if it names a part of an object that the call may read.
pub async fn open_part(call: &Call, path: &ObjectPath) -> Result<Opened> {
    let parse = || {
        let container = ContainerName::new(path.container.strip_suffix(CONTAINER_ENDING)?).ok()?;
        let [number, upload, object] = Vec::from_iter(path.object.rsplitn(3, '/'))[..] else { return None };
        let number = number.parse::<u16>().ok().filter(|parsed| parsed.to_string() == number)?;
        Some((
            ObjectPath { account: path.account.clone(), container, object: ObjectName::new(object).ok()? },
            upload,
            number,
        ))
    };
    let (owner, upload, number) = parse().ok_or_else(Refusal::not_found)?;
    let mut permit = call.admit(Operation::GetObject, owner.place()).await?;
    let as_stored = View { follows_links: false, joins_segments: false };
    let opened = call.service().open(&call.requester, &mut permit, as_stored).await?;
    if !matches!(&opened.object.kind, Kind::Multipart(assembly) if assembly.upload.to_string() == upload) {
        return Err(Refusal::not_found());
    }
    Ok(call.service().narrow_to_part(opened, number).await?)
}
