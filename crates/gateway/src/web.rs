//! What static websites do in both APIs: a folder stands for its index, and a refusal for the site's error page.
//!
//! A visitor reads each of those with its own rights, so a site shows nothing that the API wouldn't.

use http::StatusCode;

use crate::Response;

/// A container as one visitor sees it.
pub trait Site: Sync {
    type Refusal: Send;

    /// What each folder's index is called.
    fn index_name(&self) -> Option<&str>;

    /// The object that stands for a refusal with this status.
    fn error_name(&self, status: StatusCode) -> Option<String>;

    /// Whether the refusal says that the visitor finds nothing under the name.
    fn is_absence(refusal: &Self::Refusal) -> bool;

    /// An object, under the request's conditions and range.
    fn page(&self, name: &str) -> impl Future<Output = Result<Response, Self::Refusal>> + Send;

    /// All of an object, whatever the request says.
    fn whole_page(&self, name: &str) -> impl Future<Output = Result<Response, Self::Refusal>> + Send;
}

pub enum Folder<R> {
    Index(Response),
    /// It has an index, whose relative links work only from an address that ends in a slash.
    NeedsSlash,
    /// With the answer about its index, if the site has a name for those.
    NoIndex(Option<R>),
}

/// What the names in the folder `name` start with. The root's name is empty.
pub fn prefix_of(name: &str) -> String {
    if name.is_empty() || name.ends_with('/') { name.to_owned() } else { format!("{name}/") }
}

pub async fn open_folder<S: Site>(site: &S, name: &str) -> Result<Folder<S::Refusal>, S::Refusal> {
    let (Some(index), prefix) = (site.index_name(), prefix_of(name)) else {
        return Ok(Folder::NoIndex(None));
    };
    match site.page(&format!("{prefix}{index}")).await {
        Ok(index) if prefix == name => Ok(Folder::Index(index)),
        Ok(_) => Ok(Folder::NeedsSlash),
        Err(refusal) if S::is_absence(&refusal) => Ok(Folder::NoIndex(Some(refusal))),
        Err(refusal) => Err(refusal),
    }
}

/// The site's own page for a refusal, under that refusal's status.
pub async fn error_page(site: &impl Site, status: StatusCode) -> Option<Response> {
    let mut page = site.whole_page(&site.error_name(status)?).await.ok()?;
    *page.status_mut() = status;
    Some(page)
}

/// The bucket in a host such as `photos.s3-website.example.com`. A region may follow the label, as on Amazon.
pub fn bucket_in(host: &str) -> Option<&str> {
    let (bucket, rest) = host.split_once(".s3-website")?;
    rest.starts_with(['.', '-']).then_some(bucket)
}
