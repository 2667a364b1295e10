cat > my.cnf <<END
[mariadbd]
user = $(id -un)
datadir = @HERE@/data
socket = @HERE@/data/socket
bind-address = 127.0.0.1
port = @PORT@
END
mariadb-install-db --defaults-file=@HERE@/my.cnf --auth-root-authentication-method=normal
