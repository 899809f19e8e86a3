"""The rabbitmq module and states, against real brokers. Each call of rabbitmqctl is slow, so states run together."""

import os
import signal
import subprocess
from contextlib import contextmanager

import pytest
from conftest import wait_for

pytestmark = pytest.mark.slow


def control(*words):
    return subprocess.run(["rabbitmqctl", "-q", *words], capture_output=True, text=True, check=False)


@contextmanager
def node(name, port):
    env = os.environ | {"RABBITMQ_NODENAME": name, "RABBITMQ_NODE_PORT": str(port), "HOME": "/var/lib/rabbitmq"}
    env["RABBITMQ_NODE_IP_ADDRESS"] = "127.0.0.1"
    with subprocess.Popen(["rabbitmq-server"], user="rabbitmq", env=env, start_new_session=True) as server:
        try:
            wait_for(lambda: control("-n", name, "await_startup").returncode == 0, 120)
            yield
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def broker():
    with pytest.MonkeyPatch.context() as patch, node("rabbit@localhost", 5672):
        patch.setenv("RABBITMQ_NODENAME", "rabbit@localhost")
        yield


def converge(site, sls):
    results = site.apply(sls)
    assert all(result["result"] and result["changes"] for result in results.values()), results
    assert not any(result["changes"] or not result["result"] for result in site.apply(sls).values())
    return results


def test_what_a_broker_holds(site, broker):
    present = """
        shop: rabbitmq_vhost.present
        rabbitmq_federation: rabbitmq_plugin.enabled
        -app:
          rabbitmq_user.present:
            - password: PASSWORD
            - tags: monitoring
            - perms: [shop: ['^$HOME', '', '`a`']]
        ttl:
          rabbitmq_policy.present: [vhost: shop, pattern: '^a\\.', definition: {message-ttl: 5}, apply_to: queues]
        far:
          rabbitmq_upstream.present: [uri: 'amqp://u:secret@127.0.0.1:1', max_hops: 2]
    """
    assert all(result["result"] is None for result in site.apply(present, test=True).values())
    results = converge(site, present)
    assert "secret" not in str(results)
    assert control("list_user_permissions", "--no-table-headers", "--", "-app").stdout == "shop\t^$HOME\t\t`a`\n"
    changed = site.apply(present.replace("PASSWORD", "an other"))
    assert [name for name, result in changed.items() if result["changes"]] == ["-app"]
    assert control("authenticate_user", "--", "-app", "an other").returncode == 0
    assert site.call("rabbitmq.list_queues") == {}
    absent = """
        far: rabbitmq_upstream.absent
        ttl: {rabbitmq_policy.absent: [vhost: shop]}
        -app: rabbitmq_user.absent
        shop: rabbitmq_vhost.absent
        rabbitmq_federation: rabbitmq_plugin.disabled
    """
    converge(site, absent)
    assert site.state("rabbitmq_upstream.present", "far", uri="amqp://127.0.0.1:1")["result"] is False


def test_joining_a_cluster(site, broker):
    with node("other@localhost", 5673):
        results = converge(site, "join: {rabbitmq_cluster.joined: [host: localhost, user: other]}")
    assert results["join"]["changes"] == {"old": "", "new": "other@localhost"}
