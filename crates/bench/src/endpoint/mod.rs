//! A store under test: the same few requests, in Swift's API or S3's.

mod token;

use std::sync::Arc;

use anyhow::ensure;
use apus_client::sign_in::Credentials;
use apus_client::sigv4::Signer;
use apus_client::{Site, Trust, Url};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use token::Token;

use crate::client::{Body, Client, Failure};

pub const DEFAULT_REGION: &str = "us-east-1";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// How to get in.
pub enum Access {
    /// With a token and no credentials, a 401 is final.
    Swift {
        credentials: Option<Credentials>,
        token: Option<String>,
    },
    S3 {
        access_key: String,
        secret_key: String,
        region: String,
    },
}

enum Api {
    Swift(Token),
    S3(Signer),
}

pub struct Endpoint {
    /// Users are dealt out among these.
    pub sites: Vec<Arc<Site>>,
    api: Api,
}

pub struct Request<'a> {
    pub method: &'static str,
    /// Percent-encoded: `/container` or `/container/object`.
    pub path: &'a [u8],
    pub body: Body<'a>,
    /// A header that only Swift's API has.
    pub swift_header: Option<(&'static str, &'a str)>,
}

impl Endpoint {
    /// Signs in. `urls` take the place of the storage URL that signing in gives.
    pub async fn open(mut urls: Vec<Url>, access: Access, trust: &Trust) -> anyhow::Result<Self> {
        let api = match access {
            Access::S3 { access_key, secret_key, region } => {
                Api::S3(Signer::new(access_key, secret_key, region))
            }
            Access::Swift { credentials, mut token } => {
                if let Some(credentials) = credentials.as_ref().filter(|_| token.is_none() || urls.is_empty())
                {
                    let session = credentials.sign_in(trust).await?;
                    token = Some(session.token);
                    if urls.is_empty() {
                        urls.extend(session.storage_url);
                    }
                }
                Api::Swift(Token::new(token.unwrap_or_default(), credentials, trust.clone()))
            }
        };
        ensure!(
            !urls.is_empty(),
            "Keystone lists no object store for this project, region and interface; \
             check OS_PROJECT_NAME, OS_REGION_NAME and OS_INTERFACE, or give the storage URL",
        );
        let mut sites = Vec::new();
        for url in &urls {
            sites.push(Site::resolve(url, trust).await?);
        }
        Ok(Self { sites, api })
    }

    pub fn is_s3(&self) -> bool {
        matches!(self.api, Api::S3(_))
    }

    /// Part of a container's name as it stands in a path. A bucket's may hold only small letters, digits and
    /// hyphens, so for S3 it is made to fit.
    pub fn encode(&self, name: &str) -> String {
        if self.is_s3() {
            name.to_ascii_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-")
        } else {
            utf8_percent_encode(name, RESERVED).to_string()
        }
    }

    /// The body of a request that creates a container.
    pub fn container_configuration(&self) -> String {
        match &self.api {
            Api::S3(signer) if signer.region != DEFAULT_REGION => format!(
                "<CreateBucketConfiguration xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">\
                 <LocationConstraint>{}</LocationConstraint></CreateBucketConfiguration>",
                quick_xml::escape::escape(signer.region.as_str())
            ),
            _ => String::new(),
        }
    }

    /// How many requests were sent a second time because their token had lapsed.
    pub fn resent(&self) -> u64 {
        match &self.api {
            Api::Swift(token) => token.resent(),
            Api::S3(_) => 0,
        }
    }

    pub async fn send(
        &self,
        client: &mut Client,
        request: &Request<'_>,
        mut sink: impl FnMut(&[u8]),
    ) -> Result<(), Failure> {
        let generation = self.write_head(client, request);
        let result = client.send(request.body, &mut sink).await;
        if let (Err(Failure::Status(401)), Api::Swift(token)) = (&result, &self.api)
            && Box::pin(token.renew(generation)).await
        {
            self.write_head(client, request);
            return client.send(request.body, sink).await;
        }
        result
    }

    fn base_path(&self, client: &Client) -> &str {
        self.sites.iter().find(|site| Arc::ptr_eq(site, &client.site)).map_or("", |site| site.url.base_path())
    }

    /// Returns the generation of the token that the head carries.
    fn write_head(&self, client: &mut Client, request: &Request<'_>) -> u64 {
        let path = [self.base_path(client).as_bytes(), request.path];
        client.begin(request.method, &path);
        if request.method == "PUT" {
            client.header("Content-Length", request.body.length());
        }
        match &self.api {
            Api::Swift(token) => {
                if let Some((name, value)) = request.swift_header {
                    client.header(name, value);
                }
                token.authorize(client)
            }
            Api::S3(signer) => {
                client.sign(signer, request.method, &path);
                0
            }
        }
    }
}
