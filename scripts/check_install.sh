#!/usr/bin/env bash
# Install the committed HEAD as users do, outside the checkout, and run the demo.
#
#     scripts/check_install.sh python3.11 python3.13
#
# Each Python gets two clean environments, neither of which the demo can write to. One is installed from a wheel
# and has a home to cache kernels in. The other is installed from a git URL and has no writable home either.
# uv's own variables apply: UV_TORCH_BACKEND=cpu or UV_FIND_LINKS saves downloading a CUDA build of torch.
set -euo pipefail

repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'find "$scratch" -type d -exec chmod u+w {} +; rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv tools
tools/bin/pip install --quiet uv
uv=$scratch/tools/bin/uv
git clone --quiet "$repository" source
"$uv" build --quiet --wheel --out-dir dist source
# Everything else is resolved afresh, so that a new release that breaks pixlm shows here.
grep '^torch==' source/constraints.txt >torch.txt

# Root ignores permissions unless it gives up the right to.
unprivileged=()
if [ "$(id -u)" = 0 ]; then unprivileged=(setpriv --bounding-set=-dac_override --inh-caps=-dac_override); fi

as_user() {
    ${unprivileged[@]+"${unprivileged[@]}"} env -i HOME="$place/home" PATH="$place/env/bin:/usr/bin:/bin" \
        ${OMP_NUM_THREADS:+OMP_NUM_THREADS="$OMP_NUM_THREADS"} "$@"
}

fail() {
    cat "$place/log" >&2
    echo "FAILED: $python, $route: $1" >&2
    exit 1
}

for python in "${@:-python3}"; do
    for route in wheel git; do
        place=$(mktemp -d "$scratch/$route.XXXX")
        mkdir "$place/home"
        touch "$place/log"
        package=$(echo "$scratch"/dist/*.whl)
        if [ $route = git ]; then
            package="git+file://$repository@$(git -C source rev-parse HEAD)"
            chmod a-w "$place/home"
        fi
        "$uv" venv --quiet --python "$python" "$place/env"
        "$uv" pip install --quiet --python "$place/env" --constraint torch.txt "$package"
        find "$place/env" -type d -exec chmod a-w {} +
        if as_user touch "$place/env/probe" 2>/dev/null; then fail "the environment is still writable"; fi

        as_user pixlm demo --out "$place/demo" >"$place/log" 2>&1 || fail "the demo stopped"
        [ -s "$place/demo/report.html" ] || fail "the demo wrote no report"
        if [ $route = wheel ]; then
            as_user pixlm render text --out "$place/text.png" >"$place/log" 2>&1 || fail "render stopped"
            if grep -qi compil "$place/log"; then fail "the kernels were not cached"; fi
        fi
        echo "ok: $(as_user python --version), $route"
    done
done
