#!/bin/sh
# For fence_ipmilan's ipmitool_path. That agent puts the password on ipmitool's command line, where any
# user can read it. Given none, it passes an empty one, which -E replaces with $IPMI_PASSWORD.
exec ipmitool "$@" -E
