//! Static web sites: index files, listings and error pages, as a container's metadata asks.

mod page;

use apus_gateway::Response;
use apus_gateway::web::{self, Folder};
use apus_service::{ListingOf, Operation, Sheet};
use apus_store::{Entry, Folders, Found, Metadata, Object, Query};
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};

use self::page::Page;
use crate::access::temp_url;
use crate::call::Call;
use crate::header::{self, Headers};
use crate::path::{ContainerPath, Target};
use crate::refusal::{Refusal, Result};
use crate::{account, container, limits, object, reply};

/// Marks a response as a generated listing.
#[derive(Clone)]
pub struct Listing;

/// Visitors see a site, and so does a signed-in user who sends `X-Web-Mode`.
pub fn is_wanted(call: &Call) -> bool {
    call.requester.identity().is_none() || asks_for_web_mode(call)
}

fn asks_for_web_mode(call: &Call) -> bool {
    call.headers.is_true("x-web-mode")
}

/// Answers a GET or a HEAD.
pub async fn serve(call: &Call, target: &Target) -> Result<Response> {
    match target {
        Target::Account(name) => Box::pin(account::get(call, name)).await,
        Target::Container(path) => {
            Box::pin(async { Site::load(call, path.clone()).await?.root().await }).await
        }
        Target::Object(path) => {
            // Most requests are for a file that is there, and those need nothing of the site.
            let outcome = object::get(call, path).await;
            let may_be_folder = match &outcome {
                Ok(response) => {
                    response.status() == StatusCode::OK
                        && matches!(response.headers().text(CONTENT_LENGTH), Some("0" | "1"))
                }
                Err(refusal) => refusal.status() == StatusCode::NOT_FOUND,
            };
            if !may_be_folder {
                return outcome;
            }
            Box::pin(async { Site::load(call, path.parent()).await?.folder(&path.object, outcome).await })
                .await
        }
    }
}

struct Site<'a> {
    call: &'a Call,
    path: ContainerPath,
    found: Found,
    settings: Metadata,
}

impl<'a> Site<'a> {
    async fn load(call: &'a Call, path: ContainerPath) -> Result<Self> {
        let found = call.service().find(path.place()).await?;
        let settings =
            found.container.as_ref().map(|container| container.properties.user.clone()).unwrap_or_default();
        Ok(Self { call, path, found, settings })
    }

    fn is_set_up(&self) -> bool {
        self.settings.get("web-index").or(self.settings.get("web-listings")).is_some()
    }

    async fn root(&self) -> Result<Response> {
        let Self { call, path, found, .. } = self;
        if let Err(denial) =
            call.service().may((&call.requester, *call), Operation::ListObjects, path.place(), found)
        {
            return self.error_page(denial.into()).await;
        }
        if !self.is_set_up() {
            return if asks_for_web_mode(self.call) {
                Err(Refusal::not_found())
            } else {
                container::get(self.call, &self.path).await
            };
        }
        if !self.call.uri.path().ends_with('/') {
            return Ok(self.add_slash());
        }
        self.open_folder("").await
    }

    /// Takes `name` for a folder, if it has no object or only a marker. `direct` is the answer about that.
    async fn folder(&self, name: &str, direct: Result<Response>) -> Result<Response> {
        let marker_type = self.settings.text("web-directory-type").unwrap_or("application/directory");
        let is_file =
            direct.as_ref().is_ok_and(|file| file.headers().text(CONTENT_TYPE) != Some(marker_type));
        if is_file || !self.is_set_up() {
            return direct;
        }
        self.open_folder(name).await
    }

    async fn open_folder(&self, name: &str) -> Result<Response> {
        let prefix = web::prefix_of(name);
        match web::open_folder(self, name).await {
            Ok(Folder::Index(index)) => Ok(index),
            Ok(Folder::NoIndex(_)) if prefix == name => self.listing(&prefix).await,
            Ok(Folder::NoIndex(_))
                if self.entries(&prefix, 1, |_, _| {}).await.unwrap_or_default().count == 0 =>
            {
                self.error_page(Refusal::not_found()).await
            }
            Ok(_) => Ok(self.add_slash()),
            Err(refusal) => self.error_page(refusal).await,
        }
    }

    async fn listing(&self, prefix: &str) -> Result<Response> {
        if !self.settings.text("web-listings").is_some_and(header::is_true) {
            let reason = "This folder has no index file, and X-Container-Meta-Web-Listings is not true.";
            return self.error_page(Refusal::new(StatusCode::NOT_FOUND, reason)).await;
        }

        let root = self.settings.text("web-listings-label").map(String::from);
        let root = root.unwrap_or_else(|| format!("/v1/{}/{}", self.path.account, self.path.container));
        let (top, query) = temp_url::shared_prefix(self.call).unwrap_or_default();
        let page = Page {
            title: &format!("{root}/{prefix}"),
            prefix,
            has_parent: prefix.len() > top.len(),
            stylesheet: self.settings.text("web-listings-css"),
            query: &query,
        };
        let sheet = match self
            .entries(prefix, limits::LISTING_ENTRIES, |sheet, entry| page.write(sheet, entry))
            .await
        {
            Ok(sheet) if sheet.count == 0 && !prefix.is_empty() => {
                return self.error_page(Refusal::not_found()).await;
            }
            Ok(sheet) => sheet,
            Err(refusal) => return self.error_page(refusal).await,
        };
        let mut response = reply::text(StatusCode::OK, reply::HTML, page.render(&sheet));
        response.extensions_mut().insert(Listing);
        Ok(response)
    }

    async fn entries(
        &self,
        prefix: &str,
        limit: usize,
        write: impl Fn(&mut Sheet, &Entry<Object>),
    ) -> Result<Sheet> {
        let (by, at) = ((&self.call.requester, &ListingOf(prefix) as _), (self.path.place(), None));
        let permit =
            self.call.service().authorize(by, Operation::ListObjects, at, self.found.clone()).await?;
        let query = Query { prefix, folders: Folders::Folded("/"), limit, ..Query::default() };
        Ok(self.call.service().list_objects(&permit, query, write).await?.sheet)
    }

    /// The site's own page for a refusal, such as `404error.html`, or else the refusal.
    async fn error_page(&self, refusal: Refusal) -> Result<Response> {
        let Some(page) = web::error_page(self, refusal.status()).await else { return Err(refusal) };
        refusal.log(self.call.uri.path());
        Ok(page)
    }

    fn add_slash(&self) -> Response {
        let uri = &self.call.uri;
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut response = reply::status(StatusCode::MOVED_PERMANENTLY);
        response
            .headers_mut()
            .insert(LOCATION, header::value(format!("{}{}/{query}", self.call.origin(), uri.path())));
        response
    }
}

impl web::Site for Site<'_> {
    type Refusal = Refusal;

    fn index_name(&self) -> Option<&str> {
        self.settings.text("web-index")
    }

    fn error_name(&self, status: StatusCode) -> Option<String> {
        Some(format!("{}{}", status.as_u16(), self.settings.text("web-error")?))
    }

    fn is_absence(refusal: &Refusal) -> bool {
        refusal.status() == StatusCode::NOT_FOUND
    }

    async fn page(&self, name: &str) -> Result<Response> {
        object::get(self.call, &self.path.object(name)?).await
    }

    async fn whole_page(&self, name: &str) -> Result<Response> {
        object::serve(self.call, object::open(self.call, &self.path.object(name)?).await?, false).await
    }
}
