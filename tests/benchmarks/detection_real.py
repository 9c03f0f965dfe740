"""Public tables, read from a folder that the user fills. A table that is not there is left out."""

from dataclasses import dataclass

import duckdb

from driftkeel.baselines.from_arrays import binary_labels
from driftkeel.training.estimator import Labeled
from driftkeel.training.features import Encoding


@dataclass(frozen=True)
class RealStream:
    name: str
    label: str
    features: str
    reference_rows: int
    batch_rows: int
    order: str = ""
    # Whether settings may be chosen on it.
    tuning: bool = False

    def read(self, folder):
        path = next(folder.glob(f"{self.name}.csv*"), None)
        if path is None:
            return None
        query = f"SELECT {self.label} AS target, {self.features} FROM read_csv(?) WHERE target IS NOT NULL {self.order}"
        table = duckdb.execute(query, [str(path)]).fetchnumpy()
        columns = {name: column.tolist() for name, column in table.items()}
        labels = binary_labels(columns.pop("target")).astype(int)
        return Labeled(Encoding.of(columns, known_rows=self.reference_rows).matrix(columns), labels)


_ELECTRICITY = "day, period, nswprice, nswdemand, vicprice, vicdemand, transfer"
# `duration` is known only after the call.
_BANK = (
    'age, job, marital, education, "default", housing, loan, contact, day_of_week, campaign, pdays, previous, '
    'poutcome, "emp.var.rate", "cons.price.idx", "cons.conf.idx", euribor3m, "nr.employed"'
)
_TELCO = (
    "SeniorCitizen, Partner, Dependents, tenure, InternetService, OnlineSecurity, TechSupport, Contract, "
    "PaperlessBilling, PaymentMethod, MonthlyCharges"
)
_FLIGHTS = "carrier, origin, distance, hour(ts_local) AS hour, dayname(ts_local) AS weekday"

REAL = (
    RealStream("elec2", "class", _ELECTRICITY, 2016, 336, tuning=True),
    RealStream("bank_marketing", "y", _BANK, 2000, 500, tuning=True),
    RealStream("telco_churn", "Churn", _TELCO, 1000, 200, tuning=True),
    RealStream("nyc_flights_2013", "label", _FLIGHTS, 14_000, 1000, order="ORDER BY ts_utc, id", tuning=True),
    RealStream("rainfall", "rain", "COLUMNS('temp|dew|press|visib|wind')", 730, 90),
    RealStream("phishing", "is_phishing", "* EXCLUDE is_phishing", 300, 50),
    RealStream("shuttle", "anomaly", "* EXCLUDE anomaly", 2000, 500),
)
