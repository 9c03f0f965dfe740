from driftkeel.bundle.shipped import write_files
from grafana.generator.files import REPOSITORY, dashboard_files

write_files(REPOSITORY, dashboard_files())
