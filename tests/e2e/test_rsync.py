def test_synchronized(site):
    source, copy = site.write("data/keep", "1").parent, site.out / "copy"
    site.write("data/skip.tmp", "2")
    assert site.state("rsync.synchronized", copy, source=source)["result"] is False
    site.converge("rsync.synchronized", copy, source=f"{source}/", prepare=True, exclude=["*.tmp"])
    assert [file.name for file in copy.iterdir()] == ["keep"]
    (copy / "stray").touch()
    preview, applied = site.converge("rsync.synchronized", copy, source=f"{source}/", delete=True, exclude="*.tmp")
    assert (preview["result"], applied["changes"]["deleted"]) == (None, "stray")


def test_from_the_file_server(site):
    site.write("salt/www/a/index.html", "hello")
    site.converge("rsync.synchronized", site.out, source="salt://www")
    assert (site.out / "www/a/index.html").read_text() == "hello"
    assert site.out.stat().st_mode & 0o777 == 0o755
