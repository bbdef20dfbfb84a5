"""Keys, policies and sharing."""

import json

from ..reader import Reader, walk
from ..scenery import act_as, add_user, certificate, first_steps, hosts, notes
from ..terminal import eventually

READ_NOTES = {"Statement": {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::notes/*"}}
STATUS = "curl -s -o /dev/null -w %{http_code}"


@walk("docs/recipes/application-key.md")
def an_applications_key(reader: Reader) -> None:
    first_steps(reader)
    reader.do("echo picture > a.jpg")
    for block in ["apus key add", "export AWS_ACCESS_KEY_ID", "apus access explain"]:
        reader.run(block)


@walk("docs/recipes/rotation.md")
def rotating_keys(reader: Reader) -> None:
    first_steps(reader)
    reader.run("apus key add", "docs/recipes/application-key.md")
    old = "swift --user APUSK3QWJ7N2XD5RLM4C --key 9d1f0c6be2a84d37b5c1e0f4a7d2869c3b5e7f10"
    reader.do(f"{old} list photos --prefix uploads/")
    reader.run("apus key add")
    eventually(lambda: reader.run("apus key list shop:ann"))
    reader.run("apus key disable")
    reader.do(f"{old} list photos --prefix uploads/  # fails", prints="401")
    reader.run("apus user rotate")
    reader.do("swift list  # fails", prints="401")
    reader.do("apus key list", prints="enabled")


@walk("docs/recipes/public-bucket.md")
def a_public_bucket(reader: Reader) -> None:
    notes(reader)
    reader.save("Principal", "public.json")
    reader.run("put-bucket-policy")
    reader.run("curl -s")
    reader.do(f"{STATUS} $AWS_ENDPOINT_URL/assets/", prints="403")
    reader.run("put-bucket-cors")
    from_a_page = "curl -si -H 'Origin: https://shop.example.com' $AWS_ENDPOINT_URL/assets/hello.txt"
    reader.do(f"{from_a_page} | grep -i access-control-allow-origin", prints="shop.example.com")
    reader.run("delete-bucket-policy")
    reader.do(f"{STATUS} $AWS_ENDPOINT_URL/assets/hello.txt", prints="403")


@walk("docs/recipes/sharing.md")
def sharing_a_file_and_a_bucket(reader: Reader) -> None:
    notes(reader)
    reader.run("aws s3 presign")
    reader.run("swift tempurl")
    reader.save("s3:ListBucket", "read-notes.json")
    reader.run("shop:carl")
    reader.do("apus access explain shop:carl s3:GetObject notes/hello.txt", prints="Allowed")
    reader.do("apus access explain shop:carl s3:PutObject notes/hello.txt", prints="Denied")
    key = add_user(reader, "press:bob")
    reader.save("press:user/bob", "press.json")
    reader.run("put-bucket-policy")
    act_as(reader, "press:bob", key)
    reader.do(f"KEY={key}")
    reader.run("apus bucket link")


@walk("docs/keys.md")
def managing_users(reader: Reader) -> None:
    notes(reader)
    reader.write("backup.json", json.dumps(READ_NOTES))
    reader.run("aws iam create-user", prints="SecretAccessKey")
    reader.do("apus access explain shop:backup s3:GetObject notes/hello.txt", prints="Allowed")
    add_user(reader, "shop:bob")
    reader.run("apus user groups")
    reader.do("swift list notes  # fails")


@walk("docs/policies.md")
def a_public_folder(reader: Reader) -> None:
    first_steps(reader)
    add_user(reader, "shop:bob")
    reader.do("swift post photos --header X-Versions-Enabled:true")
    reader.save("KeepHistory", "photos.json")
    reader.run("put-bucket-policy")


@walk("docs/sharing.md")
def acls_and_links(reader: Reader) -> None:
    notes(reader)
    key = add_user(reader, "press:bob")
    reader.do("swift post photos\necho picture > a.jpg")
    reader.run("put-bucket-acl")
    reader.run("apus bucket link")
    act_as(reader, "press:bob", key)
    reader.do("s5cmd --endpoint-url $AWS_ENDPOINT_URL cat s3://shop-photos/a.jpg", prints="picture")
    account = "--os-storage-url $AWS_ENDPOINT_URL/v1/AUTH_shop"
    reader.do(f"swift {account} download notes hello.txt -o -", prints="hello")


@walk("docs/audit.md")
def auditing_and_billing(reader: Reader) -> None:
    reader.do("mkdir /var/log/apus\nexport APUS_CONFIG=$PWD/apus.toml")
    reader.save("[audit_log]", "apus.toml")
    first_steps(reader)
    reader.do("head -c 4M /dev/urandom > a.jpg\nswift upload photos a.jpg\nswift download photos a.jpg")
    eventually(lambda: reader.do("cat /var/log/apus/audit.log", prints='"action":"s3:GetObject"'))
    eventually(lambda: reader.run("apus account traffic"))


@walk("docs/single-sign-on.md")
def a_service_account_signs_in(reader: Reader) -> None:
    reader.do("mkdir /etc/apus\nopenssl genrsa -out signer.pem 2048\nexport APUS_CONFIG=$PWD/apus.toml")
    reader.do("encode() { basenc --base64url -w0 | tr -d =; }")
    modulus = reader.do(
        "openssl rsa -in signer.pem -noout -modulus | cut -d= -f2 | basenc -d --base16 | encode"
    )
    key = {"kty": "RSA", "kid": "1", "alg": "RS256", "n": modulus, "e": "AQAB"}
    reader.write("/etc/apus/cluster-keys.json", json.dumps({"keys": [key]}))
    reader.save('name = "staff"', "apus.toml")
    reader.save('name = "cluster"', "apus.toml")
    first_steps(reader)
    reader.do("echo sold > report\nswift upload sales report")
    claims = {
        "iss": "https://kubernetes.default.svc.cluster.local",
        "aud": "apus",
        "sub": "system:serviceaccount:reports:nightly",
        "exp": int(reader.do("date -d '+1 hour' +%s")),
    }
    parts = [{"alg": "RS256", "kid": "1"}, claims]
    signed = ".".join(reader.do(f"printf %s '{json.dumps(part)}' | encode") for part in parts)
    signature = reader.do(f"printf {signed} | openssl dgst -sha256 -sign signer.pem | encode")
    reader.write("token", f"{signed}.{signature}")
    reader.do("unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY")
    pod = "AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=arn:aws:iam::shop:role/any"
    reader.do(f"{pod} aws s3 cp s3://sales/report -", prints="sold")


@walk("docs/s3.md")
def https_and_a_lifecycle_rule(reader: Reader) -> None:
    server = first_steps(reader)
    reader.do("swift post photos")
    server.stop()
    hosts("store.example.com")
    certificate(reader, "store.example.com")
    reader.start("--tls-cert")
    reader.do("export AWS_ENDPOINT_URL=https://store.example.com")
    reader.run("put-bucket-lifecycle-configuration")
