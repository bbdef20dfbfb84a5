use super::Scene;

#[test]
fn parts_are_framed_in_the_order_asked() {
    let scene = Scene::new();
    let path = scene.store("a.txt", "0123456789");
    let answer = scene.owner.get(path).header("Range", "bytes=7-,50-60,0-1,-1").expect(206);
    let boundary = answer.header("Content-Type").strip_prefix("multipart/byteranges;boundary=").unwrap();
    let part = |range, bytes| {
        format!(
            "--{boundary}\r\nContent-Type: text/plain\r\nContent-Range: bytes {range}/10\r\n\r\n{bytes}\r\n"
        )
    };
    assert_eq!(
        answer.text(),
        format!("{}{}{}--{boundary}--", part("7-9", "789"), part("0-1", "01"), part("9-9", "9"))
    );
    assert_eq!(answer.find_header("Content-Range"), None);
}

#[test]
fn odd_and_excessive_ranges_get_swifts_statuses() {
    let scene = Scene::new();
    let path = scene.store("a", &"x".repeat(200));
    let spaced = |starts: &mut dyn Iterator<Item = u32>| {
        starts.map(|at| format!("{at}-{at}")).collect::<Vec<_>>().join(",")
    };
    for (ranges, status) in [
        (spaced(&mut (0..50)), 206),
        (spaced(&mut (0..51)), 416),
        (spaced(&mut (0..7).rev()), 206),
        (spaced(&mut (0..8).rev()), 416),
        ("0-10,5-15,12-20".into(), 206),
        ("0-10,5-15,8-20".into(), 416),
        ("200-,300-".into(), 416),
        ("0-1,5-4".into(), 200),
        ("0-1,".into(), 200),
    ] {
        let answer = scene.owner.get(&path).header("Range", format!("bytes={ranges}")).expect(status);
        assert_eq!(answer.find_header("Content-Range"), (status == 416).then_some("bytes */200"));
    }
    assert_eq!(
        scene.owner.head(&path).header("Range", "bytes=0-1,3-4").expect(200).header("Content-Length"),
        "200"
    );
}
