#!/usr/bin/env python3
"""Has Envoy take the planned config of every proxy in every Nth recording of a real istiod.

A plan that Envoy does not serve passes only if Envoy says the same of what istiod itself served, which shows that
the input is the cause.
"""

import argparse
import json
import lzma
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROLES = {"sidecar": ["sidecar-inbound", "sidecar-outbound"], "router": ["gateway"], "waypoint": ["waypoint"]}
NOT_SERVED = re.compile("should be served, but it is (.*)", re.DOTALL)
CAUSE = re.compile(r"Error adding/updating (?:listener|cluster)\(s\) \S+: |Error in a route configuration: ")


def meshes(recordings: Path, release: str, every: int) -> Iterator[tuple[str, Json]]:
    for file in sorted(recordings.glob(f"istio-{release}.jsonl.xz")):
        with lzma.open(file, "rt") as lines:
            for index, line in enumerate(lines):
                if index % every == 0:
                    yield file.name.removesuffix(".jsonl.xz"), json.loads(line)


def scenario(dialect: str, mesh: Json, proxy: Json, role: str, manifests: Path) -> Json:
    identity = {"namespace": proxy["namespace"], "labels": proxy["labels"], "proxy_version": mesh["version"]}
    return {
        "description": "Envoy takes the whole config",
        "dialects": [dialect],
        "proxy": {"role": role, **identity},
        "resources": [str(manifests)],
        "requests": [{"expect": {"closed": False}}],
    }


def with_recorded_config(planned: Json, config: Json) -> Json:
    """The built-in webhook swaps the plan for the recording."""
    kinds = ("listeners", "routes", "clusters")
    patch = {kind: [{"op": "add", "path": f"/{kind}", "value": config[kind]}] for kind in kinds}
    return planned | {"webhook": {"patch": patch}}


def faults(binary: str, folder: Path, scenarios: dict[str, Json]) -> dict[str, str]:
    """Why each scenario that was not served was not. What became of its request does not matter."""
    if not scenarios:
        return {}
    folder.mkdir()
    for name, content in scenarios.items():
        (folder / f"{name}.yaml").write_text(json.dumps(content))
    done = subprocess.run([binary, "run", folder, "--format", "json"], capture_output=True, text=True, check=False)
    results = json.loads(done.stdout or "{}").get("results", [])
    if len(results) != len(scenarios):
        sys.exit(f"{len(scenarios)} scenarios gave {len(results)} results:\n{done.stderr}")
    found = {}
    for result in results:
        name, not_served = Path(result["scenario"]).stem, NOT_SERVED.search(result.get("detail", ""))
        if not_served:
            found[name] = not_served[1]
        elif result["outcome"] not in ("pass", "fail"):
            found[name] = f"{result['outcome']} in {folder.name}: {result['detail']}"
    return found


def causes(fault: str) -> set[str]:
    """Without the names of the resources, since a fault that several share is said of one."""
    return {CAUSE.sub("", line) for line in fault.removeprefix("rejected: ").splitlines()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--every", type=int, default=10, metavar="N")
    parser.add_argument("--release", default="*", help="such as 1.30")
    parser.add_argument("--verbose", action="store_true", help="also print the faults that the input causes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        planned: dict[str, Json] = {}
        configs: dict[str, Json] = {}
        for dialect, mesh in meshes(options.recordings, options.release, options.every):
            manifests = Path(scratch, f"{dialect}-{mesh['name']}.json")
            manifests.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": mesh["resources"]}))
            for proxy in mesh["proxies"]:
                # Either side of a sidecar validates all of it, and they take turns to be dialled.
                roles = ROLES[proxy["kind"]]
                name = f"{manifests.stem}-{proxy['namespace']}-{proxy['name']}"
                planned[name] = scenario(dialect, mesh, proxy, roles[len(planned) % len(roles)], manifests)
                configs[name] = proxy["config"]
        of_plans = faults(options.binary, Path(scratch, "plans"), planned)
        recorded = {name: with_recorded_config(planned[name], configs[name]) for name in of_plans}
        of_istiod = faults(options.binary, Path(scratch, "recordings"), recorded)
    wrong = [name for name, fault in of_plans.items() if not causes(fault) <= causes(of_istiod.get(name, ""))]
    for name in of_plans if options.verbose else wrong:
        print(f"{name}\n  plan    {of_plans[name]}\n  istiod  {of_istiod.get(name, 'served')}")
    served, alike = len(planned) - len(of_plans), len(of_plans) - len(wrong)
    print(f"{len(planned)} proxies: {served} served whole, {alike} refused as istiod's config is, {len(wrong)} wrong")
    return 0 if planned and not wrong else 1


if __name__ == "__main__":
    sys.exit(main())
