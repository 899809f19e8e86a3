"""Mail aliases."""


def test_the_rest_of_the_file_is_kept(site):
    kept = '# Team\nteam:   ann,\n  bob\npipe: "|run #1"\n\n'
    path = site.write("out/aliases", (kept + "root: old,\n\tolder\nweb: x  # Why\r\nlast:    y").encode())
    site.configure(**{"aliases.file": str(path)})
    assert site.call("aliases.get_target", "team") == "ann, bob"
    site.converge("alias.present", "web", target=["a", "b"])
    site.converge("alias.absent", "root")
    site.converge("alias.present", "new", target="root")
    assert path.read_text() == kept + "web: a, b  # Why\nlast: y\nnew: root\n"
    assert site.state("alias.present", "new", target="a\nroot: evil")["result"] is False
