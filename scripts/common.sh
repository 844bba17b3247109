# shellcheck shell=bash
# Sourced by the other scripts: installs the Debian 12 packages that are missing, and builds.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

build_dir=build

build_packages=(
  g++ cmake ninja-build pkgconf protobuf-compiler
  libboost-dev libcli11-dev libfmt-dev libmariadb-dev libmysqlcppconn-dev libpq-dev libprotobuf-dev
  libspdlog-dev libsqlite3-dev libssl-dev libsystemd-dev libtomlplusplus-dev liburiparser-dev
  libgrpc-dev libcurl4-openssl-dev librabbitmq-dev nlohmann-json3-dev
  libboost-context-dev libgmock-dev libgtest-dev libpqxx-dev librapidcheck-dev openssl spin
  libdb5.3-dev make python3-dev
  # The "core" packages hold MariaDB's programs without a system-wide server.
  postgresql-15 mariadb-server-core mariadb-client-core
)

# shellcheck disable=SC2034 # for the tests and the benchmark
python_packages=(python3-{django,mysqldb,psycopg,psycopg2,pymysql,sqlalchemy})

fail() {
  echo "ERROR:  $1" >&2
  if (($# > 1)); then echo "HINT:   $2" >&2; fi
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Never removes a package, and never creates a system-wide database server.
install_packages() (
  [[ -z ${TMD_SKIP_PACKAGES:-} ]] || return 0
  exec 9<scripts/common.sh && flock 9 # two scripts may run at once
  missing=()
  for package; do
    if [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0

  if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
    fail "these Debian 12 packages are missing: ${missing[*]}" \
      "Install them as root. If you have their equivalents, set TMD_SKIP_PACKAGES=1."
  fi
  echo "Installing ${missing[*]}"

  # PostgreSQL's package creates and starts a cluster unless it finds this setting.
  if [[ " ${missing[*]} " == *" postgresql-"* ]]; then
    setting=/etc/postgresql-common/createcluster.d/tmd-no-cluster.conf
    trap 'as_root rm -f "$setting"' EXIT
    as_root mkdir -p "${setting%/*}"
    echo "create_main_cluster = false" | as_root tee "$setting" >/dev/null
  fi
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get install -qq --no-install-recommends --no-remove "${missing[@]}"
)

# Takes one program into build/tools from a package that would start a service if it were installed.
unpack_program() (
  package=$1 path=$2 program=${2##*/}
  [[ -z ${TMD_SKIP_PACKAGES:-} && ! -x build/tools/$program ]] || return 0
  ! command -v "$program" >/dev/null || return 0
  mkdir -p build/tools
  cd build/tools || exit
  apt-cache show "$package" &>/dev/null || as_root apt-get update -qq
  apt-get download -qq "$package"
  dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x --strip-components=3 ".$path"
  rm "$package"_*.deb
)

fetch_promtool() {
  unpack_program prometheus /usr/bin/promtool
}

fetch_pgbouncer() {
  install_packages libc-ares2 libevent-2.1-7
  unpack_program pgbouncer /usr/sbin/pgbouncer
}

# What the Node.js examples need. Some builds of Node.js bring their own npm.
fetch_node_modules() {
  [[ -z ${TMD_SKIP_PACKAGES:-} ]] || return 0
  command -v npm >/dev/null || install_packages nodejs npm
  ! cmp -s examples/node/package.json build/node/node_modules/.wanted || return 0
  mkdir -p build/node
  cp examples/node/package.json build/node
  npm install --prefix build/node --ignore-scripts --no-audit --no-fund --loglevel error
  cp examples/node/package.json build/node/node_modules/.wanted
}

fetch_etcd() {
  unpack_program etcd-server /usr/bin/etcd
  unpack_program etcd-client /usr/bin/etcdctl
}

# RabbitMQ and Erlang's packages would each start a service, so they are only unpacked.
fetch_rabbitmq() (
  [[ -z ${TMD_SKIP_PACKAGES:-} && ! -d build/tools/rabbitmq ]] || return 0
  rm -rf build/tools/rabbitmq.partial
  mkdir -p build/tools/rabbitmq.partial
  cd build/tools/rabbitmq.partial || exit
  apt-cache show rabbitmq-server &>/dev/null || as_root apt-get update -qq
  apt-get download -qq rabbitmq-server erlang-{asn1,base,crypto,eldap,inets,mnesia,os-mon} \
    erlang-{parsetools,public-key,runtime-tools,ssl,syntax-tools,tools,xmerl}
  for package in *.deb; do dpkg-deb --extract "$package" .; done
  rm ./*.deb
  mv ../rabbitmq.partial ../rabbitmq
)

fetch_test_tools() {
  fetch_promtool
  fetch_pgbouncer
  fetch_etcd
  fetch_rabbitmq
  fetch_node_modules
}

# The Python drivers and frameworks of today, and the linters, which Debian 12 has only in part.
fetch_python() {
  local prefix=$1
  [[ ! -x $prefix/bin/ruff ]] || return 0
  command -v micromamba >/dev/null ||
    fail "micromamba is not installed" "It fetches ruff and mypy from conda-forge."
  micromamba create --yes --quiet --channel conda-forge --prefix "$prefix" python=3.12 ruff=0.16 \
    mypy=1.20 pip setuptools pytest gunicorn 'psycopg>=3.3' psycopg2 pymysql mysqlclient \
    psycopg-pool 'sqlalchemy>=2.1' 'django>=6'
}

# One translation unit for each target, because most of the time goes into headers. So a name in an
# anonymous namespace must be unique within its target.
# shellcheck disable=SC2120 # further options for CMake
configure() {
  install_packages "${build_packages[@]}"
  CMAKE_GENERATOR=Ninja cmake -B "$build_dir" -DBUILD_TESTING=ON ${TMD_WERROR:+"-DTMD_WERROR=$TMD_WERROR"} \
    "-DTMD_TEST_DRIVERS_PREFIX=${TMD_TEST_DRIVERS_PREFIX:-}" \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 --log-level=WARNING "$@"
}

build() {
  cmake --build "$build_dir" --parallel "$(nproc)" --target "$@"
}
