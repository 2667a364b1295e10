def review(subject):
    if subject.profiles and subject.most("peak_mapped_bytes") > subject.file.enclave_bytes:
        yield subject.remark("enclave-size", "error", "TOY_MEMORY", "It is too small.", "Raise it.")
