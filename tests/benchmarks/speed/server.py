"""The work that a query costs the server. A busy machine stretches the clock, and leaves this alone."""

import re
from urllib.request import urlopen


def prometheus_cpu(url):
    with urlopen(f"{url}/metrics") as response:
        return float(re.search(rb"\nprocess_cpu_seconds_total (.*)", response.read())[1])
