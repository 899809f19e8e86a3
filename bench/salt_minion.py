"""Run by Salt's Python: sends requests to Salt's master as a minion does. The arguments are its config and a port.

Each line of standard input is {"loads": [...]} or {"subscribers": N}, and is answered once it is done.
"""

import json
import os
import sys

import salt.channel.client
import salt.config
import zmq


def main() -> None:
    options = salt.config.minion_config(sys.argv[1])
    options["master_ip"] = "127.0.0.1"
    options["master_uri"] = f"tcp://127.0.0.1:{options['master_port']}"
    os.makedirs(options["pki_dir"])
    channel = salt.channel.client.ReqChannel.factory(options)
    sockets = zmq.Context()
    sockets.set(zmq.MAX_SOCKETS, 20000)
    subscribers = []
    for order in map(json.loads, sys.stdin):
        for _ in range(order.get("subscribers", 0)):
            subscribers.append(sockets.socket(zmq.SUB))
            subscribers[-1].subscribe(b"")
            subscribers[-1].connect(f"tcp://127.0.0.1:{sys.argv[2]}")
        for load in order.get("loads", []):
            if load["cmd"] == "_pillar":
                assert len(channel.crypted_transfer_decode_dictentry(load | {"id": options["id"]}, "pillar")) == 10
            else:
                answer = channel.send(load | {"id": options["id"]})
                assert load["cmd"] != "_serve_file" or answer["data"]
        print("0 refusals", flush=True)


if __name__ == "__main__":
    main()
