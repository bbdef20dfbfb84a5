use std::sync::Arc;
use std::time::Duration;

use apus_auth::Identity;
use apus_gateway::{Caller, Context, Middleware, Request};
use tower::util::MapRequestLayer;

use crate::echo::Running;

/// Notes in `x-seen` who the caller is at this point.
fn witness(position: &'static str) -> MapRequestLayer<impl Fn(Request) -> Request + Clone> {
    MapRequestLayer::new(move |mut request: Request| {
        let caller =
            request.extensions().get::<Context>().unwrap().identity().map(|known| known.name.clone());
        let seen = format!("{position} {}", caller.as_deref().unwrap_or("nobody"));
        request.headers_mut().append("x-seen", seen.parse().unwrap());
        request
    })
}

async fn seen(middleware: Middleware) -> Vec<String> {
    let server = Running::with(middleware, Duration::from_mins(1));
    let answer = server.exchange("GET / HTTP/1.0\r\nX-User: ann\r\n\r\n").await;
    answer.lines().filter_map(|line| line.strip_prefix("X-Seen: ")).map(String::from).collect()
}

#[tokio::test]
async fn layers_run_in_order_around_auth() {
    let middleware = Middleware::default()
        .after_auth(witness("third"))
        .before_auth(witness("first"))
        .before_auth(witness("second"))
        .after_auth(witness("fourth"));
    assert_eq!(seen(middleware).await, ["first nobody", "second nobody", "third ann", "fourth ann"]);
}

#[tokio::test]
async fn a_layer_before_auth_can_vouch_for_the_caller() {
    let vouch = MapRequestLayer::new(|mut request: Request| {
        let identity = Identity { name: "bob".into(), ..Identity::default() };
        request.extensions_mut().get_mut::<Context>().unwrap().caller = Caller::Known(Arc::new(identity));
        request
    });
    assert_eq!(
        seen(Middleware::default().before_auth(vouch).after_auth(witness("after"))).await,
        ["after bob"]
    );
}
