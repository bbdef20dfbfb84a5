use std::convert::Infallible;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use apus::{auth, gateway, store};

use super::{any, gives, is};

fn api() {
    struct Own;
    impl gateway::Api for Own {
        fn authenticate(
            &self,
            _: &mut gateway::Request,
            _: &gateway::Context,
        ) -> impl Future<Output = Result<gateway::Caller, Box<gateway::Response>>> + Send {
            std::future::pending()
        }
        fn respond(
            &self,
            _: gateway::Request,
            _: gateway::Context,
        ) -> impl Future<Output = gateway::Response> + Send {
            std::future::pending()
        }
    }
    fn authenticate(
        it: &Own,
        request: &mut gateway::Request,
        context: &gateway::Context,
    ) -> impl Future<Output = Result<gateway::Caller, Box<gateway::Response>>> + Send {
        <Own as gateway::Api>::authenticate(it, request, context)
    }
    fn respond(
        it: &Own,
        request: gateway::Request,
        context: gateway::Context,
    ) -> impl Future<Output = gateway::Response> + Send {
        <Own as gateway::Api>::respond(it, request, context)
    }
}

fn body() {
    implements!(gateway::Body: Send + Unpin + Default + futures_util::Stream<Item = Result<bytes::Bytes, std::io::Error>> + http_body::Body<Data = bytes::Bytes, Error = std::io::Error>);
    {
        fn implements<T: Into<bytes::Bytes>>(it: gateway::Body) -> impl From<T> {
            it
        }
    }
    let _: fn() -> gateway::Body = gateway::Body::empty;
    fn from_stream(
        chunks: impl futures_util::Stream<Item = std::io::Result<bytes::Bytes>> + Send + 'static,
        length: Option<u64>,
    ) -> gateway::Body {
        gateway::Body::from_stream(chunks, length)
    }
    let _: fn(&gateway::Body) -> Option<u64> = gateway::Body::remaining;
    let _: fn(&gateway::Body) -> bool = gateway::Body::is_in_memory;
    gives::<std::io::Result<bytes::Bytes>>(gateway::Body::read_to_end(
        any::<gateway::Body>(),
        any::<usize>(),
    ));
}

fn byte_ranges() {
    implements!(gateway::ByteRanges: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq);
    let _: fn(&[u8]) -> Option<gateway::ByteRanges> = gateway::ByteRanges::parse;
    let _: fn(&gateway::ByteRanges, u64) -> gateway::Selection = gateway::ByteRanges::select;
}

fn caller() {
    match any::<gateway::Caller>() {
        gateway::Caller::Anonymous | gateway::Caller::Rejected => {}
        gateway::Caller::Known(it) => is::<Arc<auth::Identity>>(&it),
    }
    implements!(gateway::Caller: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default);
}

fn conditions<'a>() {
    let _ = gateway::Conditions {
        if_match: any::<Option<&'a http::HeaderValue>>(),
        if_none_match: any::<Option<&'a http::HeaderValue>>(),
        if_modified_since: any::<Option<&'a http::HeaderValue>>(),
        if_unmodified_since: any::<Option<&'a http::HeaderValue>>(),
        if_range: any::<Option<&'a http::HeaderValue>>(),
    };
    implements!(gateway::Conditions<'_>: Send + Sync + Unpin + Clone + Copy + Debug + Default);
    fn of<'a>(headers: &'a http::HeaderMap) -> gateway::Conditions<'a> {
        gateway::Conditions::<'a>::of(headers)
    }
    fn judge<'a>(
        it: &gateway::Conditions<'a>,
        object: gateway::Validators<'_>,
        precedence: gateway::Precedence,
    ) -> gateway::Verdict {
        gateway::Conditions::<'a>::judge(it, object, precedence)
    }
    fn allow_range<'a>(it: &gateway::Conditions<'a>, object: gateway::Validators<'_>) -> bool {
        gateway::Conditions::<'a>::allow_range(it, object)
    }
    fn need_existence<'a>(it: &gateway::Conditions<'a>) -> bool {
        gateway::Conditions::<'a>::need_existence(it)
    }
}

fn connections() {
    implements!(gateway::Connections: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
    let _: fn(&gateway::Connections) -> usize = gateway::Connections::open;
    let _: fn(&gateway::Connections) -> u32 = gateway::Connections::limit;
}

fn container_path() {
    let _ = gateway::ContainerPath {
        account: any::<store::AccountName>(),
        container: any::<store::ContainerName>(),
    };
    implements!(gateway::ContainerPath: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Hash);
    let _: fn(&gateway::ContainerPath) -> gateway::Place<'_> = gateway::ContainerPath::place;
    let _: fn(&gateway::ContainerPath, &str) -> store::Result<gateway::ObjectPath> =
        gateway::ContainerPath::object;
}

fn context() {
    let _ = gateway::Context {
        client: any::<SocketAddr>(),
        server: any::<SocketAddr>(),
        secure: any::<bool>(),
        arrival: any::<Duration>(),
        transaction: any::<gateway::TransactionId>(),
        caller: any::<gateway::Caller>(),
    };
    implements!(gateway::Context: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
    let _: fn(SocketAddr, SocketAddr, bool, &http::HeaderMap) -> gateway::Context = gateway::Context::new;
    let _: fn(&gateway::Context) -> Option<&auth::Identity> = gateway::Context::identity;
}

fn form() {
    implements!(gateway::Form: Send + Unpin);
    let _: fn(&[u8]) -> Option<String> = gateway::Form::boundary;
    let _: fn(gateway::Body, &str) -> gateway::Form = gateway::Form::new;
    gives::<std::io::Result<Option<gateway::FormPart>>>(
        gateway::Form::next_part(any::<&mut gateway::Form>()),
    );
    gives::<std::io::Result<Option<bytes::Bytes>>>(gateway::Form::next_chunk(any::<&mut gateway::Form>()));
    gives::<std::io::Result<String>>(gateway::Form::text(any::<&mut gateway::Form>(), any::<usize>()));
}

fn form_part() {
    let _ = gateway::FormPart {
        name: any::<String>(),
        filename: any::<Option<String>>(),
        content_type: any::<Option<String>>(),
        content_encoding: any::<Option<String>>(),
    };
    implements!(gateway::FormPart: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Default + PartialEq + Eq);
}

fn intent() {
    match any::<gateway::Intent>() {
        gateway::Intent::Read
        | gateway::Intent::List
        | gateway::Intent::Update
        | gateway::Intent::Write
        | gateway::Intent::Delete => {}
    }
    implements!(gateway::Intent: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
    let _: fn(gateway::Intent) -> auth::Action = gateway::Intent::action;
}

fn middleware() {
    implements!(gateway::Middleware: Send + Sync + Unpin + Default);
    fn before_auth<L>(it: gateway::Middleware, layer: L) -> gateway::Middleware
    where
        L: tower::Layer<gateway::Next> + Send + Sync + 'static,
        L::Service: tower::Service<gateway::Request, Response = gateway::Response, Error = Infallible>
            + Clone
            + Send
            + Sync
            + 'static,
        <L::Service as tower::Service<gateway::Request>>::Future: Send + 'static,
    {
        gateway::Middleware::before_auth(it, layer)
    }
    fn after_auth<L>(it: gateway::Middleware, layer: L) -> gateway::Middleware
    where
        L: tower::Layer<gateway::Next> + Send + Sync + 'static,
        L::Service: tower::Service<gateway::Request, Response = gateway::Response, Error = Infallible>
            + Clone
            + Send
            + Sync
            + 'static,
        <L::Service as tower::Service<gateway::Request>>::Future: Send + 'static,
    {
        gateway::Middleware::after_auth(it, layer)
    }
}

fn multipart() {
    let _ = gateway::Multipart {
        content_type: any::<http::HeaderValue>(),
        parts: any::<Vec<(bytes::Bytes, Range<u64>)>>(),
        tail: any::<bytes::Bytes>(),
    };
    implements!(gateway::Multipart: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
    let _: fn(Vec<Range<u64>>, &[u8], u64) -> gateway::Multipart = gateway::Multipart::new;
    let _: fn(&gateway::Multipart) -> u64 = gateway::Multipart::length;
}

fn network() {
    implements!(gateway::Network: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + TryFrom<String, Error = String>);
}

fn object_path() {
    let _ = gateway::ObjectPath {
        account: any::<store::AccountName>(),
        container: any::<store::ContainerName>(),
        object: any::<store::ObjectName>(),
    };
    implements!(gateway::ObjectPath: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq + Hash);
    let _: fn(&gateway::ObjectPath) -> gateway::Place<'_> = gateway::ObjectPath::place;
    let _: fn(&gateway::ObjectPath) -> gateway::ContainerPath = gateway::ObjectPath::parent;
}

fn pipeline<A>() {
    {
        fn implements<A>(it: gateway::Pipeline<A>) -> impl Send + Sync + Unpin
        where
            A: Send + Sync + Unpin,
        {
            it
        }
    }
    fn new<A: gateway::Api>(api: A, middleware: gateway::Middleware) -> gateway::Pipeline<A> {
        gateway::Pipeline::<A>::new(api, middleware)
    }
    fn api<A: gateway::Api>(it: &gateway::Pipeline<A>) -> &A {
        gateway::Pipeline::<A>::api(it)
    }
    fn handle<A: gateway::Api>(
        it: &gateway::Pipeline<A>,
        request: gateway::Request,
        context: gateway::Context,
    ) -> impl Future<Output = gateway::Response> {
        gateway::Pipeline::<A>::handle(it, request, context)
    }
    async fn handle_noting<A: gateway::Api>(
        it: &gateway::Pipeline<A>,
        request: gateway::Request,
        context: gateway::Context,
        noted: Option<&mut gateway::Caller>,
    ) -> gateway::Response {
        gateway::Pipeline::<A>::handle_noting(it, request, context, noted).await
    }
}

fn place<'a>() {
    let _ = gateway::Place {
        account: any::<&'a store::AccountName>(),
        container: any::<Option<&'a store::ContainerName>>(),
        object: any::<Option<&'a store::ObjectName>>(),
    };
    implements!(gateway::Place<'_>: Send + Sync + Unpin + Clone + Copy + Debug);
    fn account<'a>(argument_0: &'a store::AccountName) -> gateway::Place<'a> {
        gateway::Place::<'a>::account(argument_0)
    }
    fn level<'a>(it: gateway::Place<'a>) -> auth::Level {
        gateway::Place::<'a>::level(it)
    }
    fn in_container<'a>(it: gateway::Place<'a>) -> Option<(gateway::ContainerPath, &'a str)> {
        gateway::Place::<'a>::in_container(it)
    }
}

fn plain() {
    let gateway::Plain = gateway::Plain;
    implements!(gateway::Plain: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + gateway::Transport<Stream = tokio::net::TcpStream>);
}

fn precedence() {
    match any::<gateway::Precedence>() {
        gateway::Precedence::Swift | gateway::Precedence::Standard => {}
    }
    implements!(gateway::Precedence: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn rate() {
    implements!(gateway::Rate: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + serde::de::DeserializeOwned + serde::Serialize + TryFrom<f64, Error = &'static str>);
    let _: fn(gateway::Rate) -> f64 = gateway::Rate::per_second;
}

fn rate_limits() {
    let _ = gateway::RateLimits {
        container_changes: any::<Option<gateway::Rate>>(),
        account_writes: any::<Option<gateway::Rate>>(),
        object_writes: any::<Vec<gateway::RateStep>>(),
        listings: any::<Vec<gateway::RateStep>>(),
        max_wait: any::<Duration>(),
        catch_up: any::<Duration>(),
        exempt_accounts: any::<Vec<String>>(),
        blocked_accounts: any::<Vec<String>>(),
    };
    implements!(gateway::RateLimits: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + Default);
}

fn rate_step() {
    let _ = gateway::RateStep { objects: any::<u64>(), rate: any::<gateway::Rate>() };
    implements!(gateway::RateStep: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + serde::de::DeserializeOwned);
}

fn read_only() {
    let _ = gateway::ReadOnly {
        enabled: any::<bool>(),
        writable_accounts: any::<Vec<String>>(),
        accounts: any::<Vec<String>>(),
        allow_deletes: any::<bool>(),
    };
    implements!(gateway::ReadOnly: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + serde::de::DeserializeOwned);
}

fn restricted() {
    match any::<gateway::Restricted>() {
        gateway::Restricted::ReadOnly
        | gateway::Restricted::Blocked
        | gateway::Restricted::RateLimited
        | gateway::Restricted::Quota
        | gateway::Restricted::PolicyQuota => {}
        gateway::Restricted::Store(it) => is::<store::Error>(&it),
    }
    implements!(gateway::Restricted: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + From<store::Error>);
}

fn restrictions() {
    implements!(gateway::Restrictions: Send + Sync + Unpin + UnwindSafe + Default);
    let _: fn(gateway::ReadOnly, gateway::RateLimits) -> gateway::Restrictions = gateway::Restrictions::new;
    gives::<Result<(), gateway::Restricted>>(gateway::Restrictions::admit(
        any::<&gateway::Restrictions>(),
        any::<&store::Store>(),
        any::<&str>(),
        any::<Option<&store::Container>>(),
        any::<auth::Level>(),
        any::<gateway::Intent>(),
    ));
}

fn selection() {
    match any::<gateway::Selection>() {
        gateway::Selection::Whole | gateway::Selection::Unsatisfiable => {}
        gateway::Selection::One(it) => is::<Range<u64>>(&it),
        gateway::Selection::Many(it) => is::<Vec<Range<u64>>>(&it),
    }
    implements!(gateway::Selection: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq);
}

fn server() {
    implements!(gateway::Server: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
    let _: fn(SocketAddr, gateway::Settings) -> std::io::Result<gateway::Server> = gateway::Server::bind;
    let _: fn(&gateway::Server) -> Arc<gateway::Connections> = gateway::Server::connections;
    let _: fn(&gateway::Server) -> SocketAddr = gateway::Server::address;
    async fn run<A: gateway::Api, T: gateway::Transport>(
        it: gateway::Server,
        pipeline: gateway::Pipeline<A>,
        transport: T,
        shutdown: impl Future,
    ) {
        gateway::Server::run(it, pipeline, transport, shutdown).await
    }
}

fn settings() {
    let _ = gateway::Settings {
        client_timeout: any::<Duration>(),
        max_connections: any::<NonZeroU32>(),
        trusted_proxies: any::<Vec<gateway::Network>>(),
    };
    implements!(gateway::Settings: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + serde::de::DeserializeOwned + Default);
}

fn tls() {
    implements!(gateway::Tls: Send + Sync + Unpin + gateway::Transport<Stream = tokio_rustls::server::TlsStream<tokio::net::TcpStream>>);
    let _: fn(&Path, &Path) -> std::io::Result<gateway::Tls> = gateway::Tls::open;
}

fn transaction_id() {
    implements!(gateway::TransactionId: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + From<http::HeaderValue> + Display);
    let _: fn(&gateway::TransactionId) -> &http::HeaderValue = gateway::TransactionId::header_value;
}

fn transport() {
    struct Own;
    impl gateway::Transport for Own {
        type Stream = tokio::net::TcpStream;
        const SECURE: bool = false;
        fn open(
            &self,
            _: tokio::net::TcpStream,
        ) -> impl Future<Output = std::io::Result<Self::Stream>> + Send {
            std::future::pending()
        }
    }
    fn open(
        it: &Own,
        stream: tokio::net::TcpStream,
    ) -> impl Future<Output = std::io::Result<tokio::net::TcpStream>> + Send {
        <Own as gateway::Transport>::open(it, stream)
    }
}

fn validators<'a>() {
    let _ = gateway::Validators { etag: any::<&'a [u8]>(), modified_seconds: any::<u64>() };
    implements!(gateway::Validators<'_>: Send + Sync + Unpin + Clone + Copy + Debug);
}

fn verdict() {
    match any::<gateway::Verdict>() {
        gateway::Verdict::Proceed | gateway::Verdict::NotModified | gateway::Verdict::Failed => {}
    }
    implements!(gateway::Verdict: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Copy + Debug + PartialEq + Eq);
}

fn archive_archive<'a>() {
    implements!(gateway::archive::Archive<'_>: Send + Sync + Unpin);
    async fn of<'a>(
        store: &'a store::Store,
        container: &'a store::Container,
    ) -> Result<gateway::archive::Archive<'a>, gateway::archive::Unarchived> {
        gateway::archive::Archive::<'a>::of(store, container).await
    }
    async fn publish<'a>(
        it: &gateway::archive::Archive<'a>,
        name: &store::ObjectName,
        staged: store::Staged,
        new: store::NewObject,
        condition: store::Condition<'_>,
    ) -> Result<store::Published, gateway::archive::Unarchived> {
        gateway::archive::Archive::<'a>::publish(it, name, staged, new, condition).await
    }
    async fn keep<'a>(
        it: &gateway::archive::Archive<'a>,
        name: &str,
        object: Option<&store::Object>,
    ) -> Result<(), gateway::archive::Unarchived> {
        gateway::archive::Archive::<'a>::keep(it, name, object).await
    }
    async fn before_delete<'a>(
        it: &gateway::archive::Archive<'a>,
        name: &store::ObjectName,
        current: Option<&store::Object>,
    ) -> Result<bool, gateway::archive::Unarchived> {
        gateway::archive::Archive::<'a>::before_delete(it, name, current).await
    }
}

fn archive_unarchived() {
    match any::<gateway::archive::Unarchived>() {
        gateway::archive::Unarchived::NoLocation => {}
        gateway::archive::Unarchived::Store(it) => is::<store::Error>(&it),
    }
    implements!(gateway::archive::Unarchived: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + std::error::Error + Display + From<store::Error>);
}

fn header_headers() {
    struct Own;
    impl gateway::header::Headers for Own {
        fn text(&self, _: impl http::header::AsHeaderName) -> Option<&str> {
            any()
        }
    }
    fn text(it: &Own, name: impl http::header::AsHeaderName) -> Option<&str> {
        <Own as gateway::header::Headers>::text(it, name)
    }
    fn is_true(it: &Own, name: impl http::header::AsHeaderName) -> bool {
        <Own as gateway::header::Headers>::is_true(it, name)
    }
}

fn quota_room() {
    let _ = gateway::quota::Room { bytes: any::<u64>(), exceeded: any::<gateway::Restricted>() };
    implements!(gateway::quota::Room: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug);
}

fn resolve_manifest() {
    let _ = gateway::resolve::Manifest { segments: any::<Vec<gateway::resolve::Segment>>() };
    implements!(gateway::resolve::Manifest: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + Default + PartialEq + Eq);
    gives::<Result<gateway::resolve::Manifest, store::Error>>(gateway::resolve::Manifest::load(
        any::<&store::Store>(),
        any::<&store::Object>(),
    ));
    let _: fn(&[u8]) -> Option<gateway::resolve::Manifest> = gateway::resolve::Manifest::decode;
    let _: fn(&gateway::resolve::Manifest) -> bytes::Bytes = gateway::resolve::Manifest::encode;
    let _: fn(&gateway::resolve::Manifest) -> bytes::Bytes = gateway::resolve::Manifest::encode_as_upload;
    let _: fn(&gateway::resolve::Manifest) -> Option<store::Whole> = gateway::resolve::Manifest::whole;
    let _: fn(&gateway::resolve::Manifest) -> Vec<Range<u64>> = gateway::resolve::Manifest::ranges;
}

fn resolve_reference() {
    let _ = gateway::resolve::Reference {
        container: any::<store::ContainerName>(),
        object: any::<store::ObjectName>(),
        whole: any::<store::Whole>(),
        range: any::<Option<Range<u64>>>(),
        is_manifest: any::<bool>(),
        content_type: any::<Option<String>>(),
        last_modified: any::<Option<String>>(),
    };
    implements!(gateway::resolve::Reference: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq);
    let _: fn(store::ContainerName, store::ObjectName, &store::Object) -> gateway::resolve::Reference =
        gateway::resolve::Reference::new;
    let _: fn(&gateway::resolve::Reference) -> String = gateway::resolve::Reference::name;
    let _: fn(&gateway::resolve::Reference) -> Option<String> = gateway::resolve::Reference::range_text;
}

fn resolve_resolved() {
    is::<gateway::ObjectPath>(&any::<gateway::resolve::Resolved>().path);
    is::<store::Object>(&any::<gateway::resolve::Resolved>().object);
    is::<u64>(&any::<gateway::resolve::Resolved>().size);
    is::<store::Etag>(&any::<gateway::resolve::Resolved>().etag);
    is::<Option<bytes::Bytes>>(&any::<gateway::resolve::Resolved>().segment_prefix);
    implements!(gateway::resolve::Resolved: Send + Sync + Unpin);
    gives::<
        Result<
            futures_util::stream::BoxStream<'static, Result<bytes::Bytes, gateway::resolve::Unresolved>>,
            gateway::resolve::Unresolved,
        >,
    >(gateway::resolve::Resolved::read(any::<&gateway::resolve::Resolved>(), any::<Range<u64>>()));
    gives::<Result<Option<Vec<Range<u64>>>, gateway::resolve::Unresolved>>(
        gateway::resolve::Resolved::part_ranges(any::<&gateway::resolve::Resolved>()),
    );
}

fn resolve_resolver() {
    is::<bool>(&any::<gateway::resolve::Resolver>().opens_expired);
    implements!(gateway::resolve::Resolver: Send + Sync + Unpin + Clone);
    gives::<Result<store::Object, gateway::resolve::Unresolved>>(gateway::resolve::Resolver::follow(
        any::<&gateway::resolve::Resolver>(),
        any::<&mut gateway::ObjectPath>(),
        any::<store::Object>(),
    ));
    gives::<Result<store::Object, gateway::resolve::Unresolved>>(gateway::resolve::Resolver::pin(
        any::<&gateway::resolve::Resolver>(),
        any::<&mut gateway::ObjectPath>(),
        any::<&str>(),
    ));
    fn new(
        store: store::Store,
        authorize: impl Fn(gateway::Place<'_>, gateway::Intent, &store::Found) -> Result<(), auth::Denial>
        + Send
        + Sync
        + 'static,
    ) -> gateway::resolve::Resolver {
        gateway::resolve::Resolver::new(store, authorize)
    }
    gives::<Result<gateway::resolve::Resolved, gateway::resolve::Unresolved>>(
        gateway::resolve::Resolver::resolve(
            any::<&gateway::resolve::Resolver>(),
            any::<gateway::ObjectPath>(),
            any::<store::Object>(),
        ),
    );
    gives::<Result<gateway::resolve::Resolved, gateway::resolve::Unresolved>>(
        gateway::resolve::Resolver::open(
            any::<&gateway::resolve::Resolver>(),
            any::<gateway::ObjectPath>(),
            any::<store::Object>(),
        ),
    );
    gives::<Result<store::Object, gateway::resolve::Unresolved>>(gateway::resolve::Resolver::fetch(
        any::<&gateway::resolve::Resolver>(),
        any::<&gateway::ObjectPath>(),
    ));
}

fn resolve_segment() {
    match any::<gateway::resolve::Segment>() {
        gateway::resolve::Segment::Data(it) => is::<bytes::Bytes>(&it),
        gateway::resolve::Segment::Object(it) => is::<Box<gateway::resolve::Reference>>(&it),
    }
    implements!(gateway::resolve::Segment: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + PartialEq + Eq);
    let _: fn(&gateway::resolve::Segment) -> u64 = gateway::resolve::Segment::size;
}

fn resolve_unresolved() {
    match any::<gateway::resolve::Unresolved>() {
        gateway::resolve::Unresolved::Missing | gateway::resolve::Unresolved::TooManyLinks => {}
        gateway::resolve::Unresolved::Denied(it) => is::<auth::Denial>(&it),
        gateway::resolve::Unresolved::TargetChanged { found, demanded } => {
            is::<(store::Etag, String)>(&(found, demanded))
        }
        gateway::resolve::Unresolved::BrokenSegment(it) => is::<String>(&it),
        gateway::resolve::Unresolved::Store(it) => is::<store::Error>(&it),
    }
    implements!(gateway::resolve::Unresolved: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Clone + Debug + std::error::Error + Display + From<store::Error>);
}

fn functions_constants_and_aliases() {
    is::<tower::util::BoxCloneSyncService<gateway::Request, gateway::Response, Infallible>>(&any::<
        gateway::Next,
    >());
    is::<http::Request<gateway::Body>>(&any::<gateway::Request>());
    is::<http::Response<gateway::Body>>(&any::<gateway::Response>());
    const _: &str = gateway::acl::ACCOUNT;
    const _: &str = gateway::acl::PROJECT_DOMAIN;
    const _: &str = gateway::acl::READ;
    const _: &str = gateway::acl::WRITE;
    let _: for<'a> fn(Option<&'a store::Account>, Option<&'a store::Container>) -> auth::Acls<'a> =
        gateway::acl::stored;
    const _: &str = gateway::archive::HISTORY;
    const _: &str = gateway::archive::MARKER_TYPE;
    const _: &str = gateway::archive::STACK;
    let _: fn(&store::Properties) -> bool = gateway::archive::is_set_up;
    let _: fn(Option<&Range<u64>>, u64) -> http::HeaderValue = gateway::content_range;
    let _: fn(&[u8]) -> Vec<u8> = gateway::escaped_name;
    const _: u64 = gateway::header::LAST_SECOND;
    const _: http::HeaderName = gateway::header::TIMESTAMP;
    let _: fn(&mut http::HeaderMap, http::HeaderName, &str) = gateway::header::add_to_list;
    let _: fn(u64) -> http::HeaderValue = gateway::header::date;
    let _: fn(store::Etag, bool) -> http::HeaderValue = gateway::header::etag;
    let _: fn(&str) -> bool = gateway::header::is_true;
    let _: fn(store::Timestamp) -> http::HeaderValue = gateway::header::last_modified;
    let _: fn(&str) -> Option<u64> = gateway::header::parse_date;
    let _: fn(store::Timestamp) -> http::HeaderValue = gateway::header::timestamp;
    fn value(bytes: impl AsRef<[u8]>) -> http::HeaderValue {
        gateway::header::value(bytes)
    }
    const _: &str = gateway::quota::BYTES;
    const _: &str = gateway::quota::COUNT;
    let _: fn(&store::Properties, &store::Container) -> bool = gateway::quota::exists;
    let _: fn(&str, Option<store::PolicyId>) -> String = gateway::quota::key;
    gives::<Result<Option<gateway::quota::Room>, gateway::Restricted>>(gateway::quota::room(
        any::<&store::Store>(),
        any::<&store::Properties>(),
        any::<&store::Container>(),
        any::<bool>(),
    ));
    let _: fn(&http::HeaderMap, store::Timestamp) -> Result<Option<u64>, String> = gateway::requested_expiry;
    const _: usize = gateway::resolve::LINKS_MAX;
    const _: &str = gateway::resolve::SEGMENT_PREFIX;
    let _: fn(&store::Object) -> bool = gateway::resolve::is_indirect;
    let _: fn(&store::AccountName, &store::Symlink) -> gateway::ObjectPath = gateway::resolve::link_target;
    let _: fn(&str) -> usize = gateway::unescaped_name_length;
    let _: fn(&[u8]) -> &[u8] = gateway::unquote_etag;
}
