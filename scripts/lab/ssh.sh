# shellcheck shell=bash
# ssh from guest 1 to guest 2, with the files `key` and `host-key` of the working folder.
# Guest 2 only serves, and exits here once guest 1 has ended. Guest 1 goes on with QPCLIFF_SSH set.

if [[ $LAB_GUEST == 2 ]]; then
    mkdir -p /run/sshd /tmp/home
    /usr/sbin/sshd -f /dev/null -h "$PWD/host-key" -o ListenAddress=192.0.2.2 -o "AuthorizedKeysFile=$PWD/key.pub" \
        -o StrictModes=no -o PidFile=none -o SetEnv=HOME=/tmp/home
    touch ready
    until [[ -e finished ]]; do sleep 1; done
    exit
fi
trap 'touch finished' EXIT
until [[ -e ready ]]; do sleep 1; done
export QPCLIFF_SSH="ssh -F none -i $PWD/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/tmp/known"
