#!/bin/sh
# Usage: first-token DATA_DIR TOKEN_FILE
# Run as root after each start of tenured.service. Gives an embedded database that has never had a
# token its first one, an admin's, so that the controller is not left open to every local user.
set -eu
data_dir=$1
token_file=$2
tenure=$(dirname "$0")/../../bin/tenure

# A database of the operator's own gets its tokens from the operator.
[ -e "$data_dir/tenure-db/postmaster.pid" ] || exit 0

ask() {
    psql -XAtq -h "$data_dir/tenure-db" -U tenure -d tenure -c "$1"
}

# The controller reports ready before it has made its tables.
tries=300
until had_token=$(ask 'SELECT EXISTS (SELECT FROM tokens)' 2>/dev/null); do
    tries=$((tries - 1))
    if [ "$tries" -eq 0 ]; then
        echo "no admin token was made: the database did not become ready" >&2
        exit 1
    fi
    sleep 0.2
done
[ "$had_token" = f ] || exit 0

umask 077
"$tenure" token create --role admin \
    --database "host=$data_dir/tenure-db user=tenure dbname=tenure" >"$token_file.new"
mv "$token_file.new" "$token_file"
echo "made an admin token in $token_file"
