"""What columns are usually called. A pattern is for a whole name, as lower-case words joined by "_"."""

import re

PREDICTED = r"(pred|predicted|prediction|predictions|forecast|estimate|estimated|inferred)"
PROBABILITY = r"(p|prob|probs|proba|probability|probabilities|score|scores)"
WHEN = r"(time|timestamp|ts|datetime|date|at|utc|epoch)"
# The two halves of a serving platform's log.
INPUT = r"(.*_)?(input|inputs|request|instance|instances|features)(_.*)?"
OUTPUT = r"(.*_)?(output|outputs|response|result|results)(_.*)?"
ANY_OUTPUT = rf"{OUTPUT}|(.*_)?({PROBABILITY}|{PREDICTED})(_.*)?"
_TRUE = r"(label|labels|target|actual|actuals|outcome|truth|true|observed|gold)"

# For each key, the first pattern that a fitting column matches wins.
NAMES = {
    "score": (
        "score",
        rf"(y_|model_|{PREDICTED}_)?{PROBABILITY}",
        r"(.*_)?(prob|proba|probability|propensity)(_.*)?|p_(?!true$|value$).*",
        rf"(.*_)?{PREDICTED}(_.*)?|y_?hat|(model_)?output|(.*_)?(endpoint_output|outputs_\d)_data(_0)?",
        r"(.*_)?(score|risk|confidence)(_.*)?",
        OUTPUT,
    ),
    "class": (
        rf"(.*_)?{PREDICTED}(_.*)?|y_?hat|predict",
        "class",
        "(model_)?output|decision|intent|category",
        r"(.*_)?(outputs?|response|results?)_((.*_)?(data|class|classes|label|labels)(_0)?|0)",
    ),
    "label": ("label", rf"(y_|ground_)?{_TRUE}|y", rf"(?!.*{PREDICTED}|{OUTPUT})(.*_)?{_TRUE}(_.*)?"),
    "label_time": (rf"(.*_)?(label|labeled|labelled|outcome)_(.*_)?{WHEN}",),
    "time": ("time", r"(.*_)?(pred|scor|infer|request|event|log).*", r"(.*_)?utc", rf"(.*_)?{WHEN}(_.*)?", ".*"),
    "id": ("id", r"(prediction|request|event|row|transaction)_id|uuid", r".*_(id|uuid|key|no|number)"),
    "version": ("(model_)?version",),
    "model": ("model(_name)?",),
    "weight": ("(sample|sampling|row|instance|importance)_weights?",),
}
_NO_OUTPUT = rf"(.*_)?(id|uuid|version|ms|latency|shape(_\d+)?|{WHEN})|(?!{OUTPUT}|.*{PREDICTED}){INPUT}"
UNLIKE = dict.fromkeys(("score", "class", "label"), _NO_OUTPUT) | {
    "time": r"(.*_)?(birth|dob|sign|join|regist|expir|start|since|due|last|first|phone|id$|number$).*"
}


def words(name: str) -> str:
    """A name in the form that the patterns expect.

    >>> words("customerID"), words(" Churn Probability (%)")
    ('customer_id', 'churn_probability')
    """
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))
