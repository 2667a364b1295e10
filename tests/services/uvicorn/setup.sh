for module in fastapi; do
    python3 -c "import importlib.util as u; exit(not u.find_spec('$module'))" ||
        { echo "$module is missing: put a virtualenv that has it first on PATH"; exit 77; }
done
