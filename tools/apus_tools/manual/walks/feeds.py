"""What a bucket sends elsewhere: events, replicas and synced objects."""

from ..reader import Reader, walk
from ..scenery import act_as, certificate, first_steps, hosts, notes
from ..terminal import eventually

WEBHOOK = """\
import http.server, ssl

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        with open("received", "ab") as received:
            received.write(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()

server = http.server.ThreadingHTTPServer(("thumbs.example.com", 443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("fullchain.pem", "key.pem")
server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening on 443", flush=True)
server.serve_forever()
"""


@walk("docs/events.md")
def a_webhook_and_a_listener(reader: Reader) -> None:
    hosts("thumbs.example.com")
    certificate(reader, "thumbs.example.com")
    reader.write("webhook.py", WEBHOOK)
    reader.spawn("python webhook.py")
    reader.save("[[webhooks]]", "apus.toml")
    reader.do("export APUS_CONFIG=$PWD/apus.toml")
    first_steps(reader)
    reader.do("mc alias set apus $AWS_ENDPOINT_URL shop:ann $KEY\nmc mb apus/photos\necho picture > a.jpg")
    reader.run("put-bucket-notification-configuration")
    reader.run("mc event add")
    listener = reader.start("mc watch", ready="")

    def is_heard() -> None:
        reader.do("mc cp a.jpg apus/photos/a.jpg\nmc rm apus/photos/a.jpg")
        reader.do(f"cat {listener.log}", prints="s3:ObjectCreated:Put")

    eventually(is_heard)
    eventually(lambda: reader.do("grep ObjectCreated:Put received\ngrep ObjectRemoved:Delete received"))


@walk("docs/recipes/second-site.md")
def a_second_site(reader: Reader) -> None:
    notes(reader).stop()
    reader.start("north-data")
    reader.save("[[remotes]]", "apus.toml")
    reader.spawn("apus serve --config apus.toml")
    reader.run("put-bucket-versioning")
    reader.run("put-bucket-replication")
    eventually(lambda: reader.do("apus replication verify AUTH_shop/notes"))
    reader.run("apus replication verify")


@walk("docs/replication.md")
def syncing_a_container(reader: Reader) -> None:
    reader.save("[[sync_realms]]", "south.toml")
    reader.write(
        "north.toml", reader.text("[[sync_realms]]").replace('current = "SOUTH"', 'current = "NORTH"')
    )
    for site in ("north", "south"):
        host = f"{site}.example.com"
        hosts(host)
        certificate(reader, host, f"{site}.pem", f"{site}.key")
        secure = f"--listen {host}:443 --tls-cert {site}.pem --tls-key {site}.key"
        reader.spawn(f"apus serve --config {site}.toml --data {site} --user shop:ann:secret {secure}")
    act_as(reader, "shop:ann", "secret")
    reader.run("--sync-to")
    reader.do("echo picture > a.jpg\nswift --auth https://south.example.com/auth/v1.0 upload photos a.jpg")
    download = "swift --auth https://north.example.com/auth/v1.0 download photos a.jpg -o -"
    eventually(lambda: reader.do(download, prints="picture"))
