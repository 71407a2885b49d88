"""Every feature through every interface, with its time and its peak memory."""
