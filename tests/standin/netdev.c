/* The counters that a ConnectX keeps on its netdev, which programs read with ethtool's ioctl. */
#include "standin.h"

#include <dlfcn.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <sys/ioctl.h>

/* scripts/with-standin lists it in sysfs. */
#define NETDEV "standin0-eth"

enum { NETDEV_COUNTERS = COUNTERS - FIRST_NETDEV_COUNTER };
static const char NAMES[NETDEV_COUNTERS][ETH_GSTRING_LEN] = {"rx_discards_phy", "rx_pause_ctrl_phy", "tx_pause_ctrl_phy"};

static int answer(void *command) {
    switch (*(const uint32_t *)command) {
    case ETHTOOL_GSSET_INFO:
        ((struct ethtool_sset_info *)command)->data[0] = NETDEV_COUNTERS;
        return 0;
    case ETHTOOL_GSTRINGS:
        memcpy(((struct ethtool_gstrings *)command)->data, NAMES, sizeof NAMES);
        return 0;
    case ETHTOOL_GSTATS:
        for (int i = 0; i < NETDEV_COUNTERS; i++)
            ((struct ethtool_stats *)command)->data[i] = own_nic ? own_nic->counters[FIRST_NETDEV_COUNTER + i] : 0;
        return 0;
    default:
        errno = EOPNOTSUPP;
        return -1;
    }
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    struct ifreq *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == SIOCETHTOOL && strncmp(argument->ifr_name, NETDEV, IFNAMSIZ) == 0) return answer(argument->ifr_data);
    return REAL(ioctl)(file, request, argument);
}
