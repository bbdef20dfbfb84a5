//! `?publicAccessBlock`

use apus_auth::rights::PublicBlock;
use apus_gateway::{Body, Response};
use apus_iam::Action;
use apus_service::guards;

use crate::call::Call;
use crate::error::{MALFORMED_XML, Result, code};
use crate::payload::Payload;
use crate::{limits, reply};

const ROOT: &str = "PublicAccessBlockConfiguration";
const SWITCHES: [&str; 4] =
    ["BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"];

pub async fn get(call: &Call<'_>) -> Result<Response> {
    let permit = call.admit_reading(Action::GetBucketPublicAccessBlock).await?;
    let missing = code(404, "NoSuchPublicAccessBlockConfiguration", "The bucket has no public access block.");
    let block = guards::public_block(&permit.container()?.properties.system).ok_or(missing)?;
    let values = [block.refuses_acls, block.ignores_acls, block.refuses_policy, block.restricts_policy];
    Ok(reply::document(ROOT, |xml| {
        SWITCHES.iter().zip(values).for_each(|(name, is_on)| xml.text(name, is_on))
    }))
}

/// Without a body, this removes the block.
pub async fn set(call: &Call<'_>, body: Option<Body>) -> Result<Response> {
    let (permit, mut wanted) = (call.admit_setting(Action::PutBucketPublicAccessBlock).await?, None);
    if let Some(body) = body {
        let (document, _loan) = Payload::new(call, body)?.into_xml(ROOT, limits::DOCUMENT_BYTES).await?;
        document.allow_once(&SWITCHES)?;
        let [refuses_acls, ignores_acls, refuses_policy, restricts_policy] = SWITCHES.map(|name| {
            let word = document.word(name).unwrap_or("false").to_ascii_lowercase();
            word.parse().map_err(|_| MALFORMED_XML.saying(format!("{name} is true or false.")))
        });
        wanted = Some(PublicBlock {
            refuses_acls: refuses_acls?,
            ignores_acls: ignores_acls?,
            refuses_policy: refuses_policy?,
            restricts_policy: restricts_policy?,
        });
    }
    super::update(call, &permit, |system, _| guards::store_public_block(wanted, system)).await?;
    Ok(if wanted.is_some() { reply::ok() } else { reply::no_content() })
}
