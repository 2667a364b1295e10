from enclavelab.runtimes.configuring.request import Draft, files_of
from enclavelab.runtimes.configuring.sizer import Sizer
from enclavelab.runtimes.configuring.variables import variables_text

from . import RUNTIME


def sizes(request):
    need = Sizer(RUNTIME, request, 1 << 20, arenas=True)
    need.set("enclave_bytes", *need.memory(need.mapped, "What the program maps"))
    need.set("stack_bytes", need.stack, need.stack_reason)
    debug = "debug" in request.insecure
    need.put("TOY_DEBUG", int(debug), "Whether the host may look in.", insecure=debug)
    return need


def draft(request):
    values = sizes(request).values
    text = variables_text("For Toy.", values, {})
    return Draft(files_of({RUNTIME.main_file.format(name=request.name): text}), values)
