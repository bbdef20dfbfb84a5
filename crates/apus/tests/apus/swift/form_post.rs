use super::{Scene, now, sign};
use crate::harness::{Response, noise};

const KEY: &str = "secret";

#[derive(Clone)]
struct Form<'a> {
    scene: &'a Scene,
    key: &'a str,
    redirect: &'a str,
    max_file_size: usize,
    expires: u64,
    fields: &'a [(&'a str, &'a str)],
}

fn scene() -> Scene {
    Scene::with(&[
        ("X-Container-Meta-Temp-URL-Key-2", KEY),
        ("X-Container-Meta-Access-Control-Allow-Origin", "*"),
    ])
}

impl<'a> Form<'a> {
    fn new(scene: &'a Scene) -> Self {
        Form { scene, key: KEY, redirect: "", max_file_size: 1 << 20, expires: now() + 600, fields: &[] }
    }

    /// A form for at most two files, whose names get the prefix `in-`.
    fn body(&self, files: &[(&str, &[u8])]) -> Vec<u8> {
        let Form { redirect, max_file_size, expires, .. } = self;
        let path = format!("{}{}", self.scene.owner.root, self.scene.object("in-"));
        let signature = sign(self.key, &format!("{path}\n{redirect}\n{max_file_size}\n2\n{expires}"));
        let signed = [
            ("redirect", *redirect),
            ("max_file_size", &max_file_size.to_string()),
            ("max_file_count", "2"),
            ("expires", &expires.to_string()),
            ("signature", &signature),
        ];
        let mut body = Vec::new();
        for (name, value) in signed.iter().chain(self.fields) {
            body.extend(
                format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
                    .bytes(),
            );
        }
        for (name, content) in files {
            let disposition = format!("Content-Disposition: form-data; name=\"file\"; filename=\"{name}\"");
            body.extend(format!("--edge\r\n{disposition}\r\nContent-Type: text/x-part\r\n\r\n").bytes());
            body.extend([*content, b"\r\n"].concat());
        }
        body.extend(b"--edge--\r\n");
        body
    }

    fn send(&self, body: &[u8]) -> Response {
        let post = self.scene.visitor.post(self.scene.object("in-")).header("Origin", "https://site.test");
        post.header("Content-Type", "multipart/form-data; boundary=edge").body(body).send()
    }

    fn post(&self, files: &[(&str, &[u8])]) -> (u16, String) {
        let response = self.send(&self.body(files));
        (response.status, response.text())
    }
}

#[test]
fn a_signed_form_stores_its_files_under_the_prefix() {
    let scene = scene();
    let (form, content) = (Form::new(&scene), noise(1, 300_000));
    let response = form.send(&form.body(&[("é 1.bin", &content), ("", b""), ("b", b"\r\n--edg")]));
    assert_eq!((response.status, &*response.text()), (201, "201 Created"));
    assert_eq!(response.header("Access-Control-Allow-Origin"), "*");
    assert_eq!(scene.names(), ["in-b", "in-é 1.bin"]);
    let object = scene.owner.get(scene.object("in-%C3%A9%201.bin")).expect(200);
    assert!(object.body == content && object.header("Content-Type") == "text/x-part");
    assert_eq!(scene.owner.get(scene.object("in-b")).expect(200).text(), "\r\n--edg");
}

#[test]
fn fields_set_the_type_encoding_and_expiry() {
    let scene = scene();
    let fields =
        &[("Content-Type", "text/x-field"), ("content-encoding", "gzip"), ("x_delete_at", "9999999999")];
    assert_eq!(Form { fields, ..Form::new(&scene) }.post(&[("a", b"x")]).0, 201);
    let object = scene.owner.head(scene.object("in-a")).expect(200);
    let headers = ["Content-Type", "Content-Encoding", "X-Delete-At"].map(|name| object.header(name));
    assert_eq!(headers, ["text/x-field", "gzip", "9999999999"]);
}

#[test]
fn a_forged_expired_or_oversized_form_stores_nothing() {
    let scene = scene();
    let good = Form::new(&scene);
    for (form, status, text) in [
        (Form { key: "guess", ..good }, 401, "FormPost: Invalid Signature"),
        (Form { fields: &[("max_file_count", "3")], ..good }, 401, "FormPost: Invalid Signature"),
        (Form { expires: now() - 10, ..good }, 401, "FormPost: Form Expired"),
        (Form { max_file_size: 3, ..good }, 400, "FormPost: max_file_size exceeded"),
        (Form { fields: &[("expires", "soon")], ..good }, 400, "FormPost: expired not an integer"),
        (Form { fields: &[("x_delete_after", "-5")], ..good }, 400, "X-Delete-After in past"),
    ] {
        assert_eq!(form.post(&[("a", b"four")]), (status, text.into()));
    }
    assert_eq!(good.post(&[]), (400, "400 Bad Request\r\nFormPost: No Files To Process".into()));
    assert_eq!(good.send(b"no form at all").text(), "FormPost: invalid starting boundary");
    assert_eq!(scene.names(), [""; 0]);
}

#[test]
fn the_outcome_goes_to_the_redirect() {
    let scene = scene();
    let form = Form { redirect: "https://site.test/done?a=1", ..Form::new(&scene) };
    let location = |files| {
        let response = form.send(&form.body(files));
        assert_eq!(response.status, 303);
        response.header("Location").strip_prefix(form.redirect).unwrap().to_owned()
    };
    assert_eq!(location(&[("a", b"")]), "&status=201&message=");
    assert_eq!(
        location(&[("a", b""), ("b", b""), ("c", b"")]),
        "&status=400&message=max%20file%20count%20exceeded"
    );
    assert_eq!(scene.names(), ["in-a", "in-b"]);
}

#[test]
fn unlike_swift_apus_follows_no_unsigned_redirect_and_stores_no_cut_off_file() {
    let scene = scene();
    let forged = Form { key: "guess", redirect: "https://other.test/", ..Form::new(&scene) };
    assert_eq!(forged.post(&[]).0, 400);
    let form = Form::new(&scene);
    let body = form.body(&[("a", &[b'x'; 1000])]);
    assert_eq!(form.send(&body[..body.len() - 500]).status, 400);
    assert_eq!(scene.names(), [""; 0]);
}
