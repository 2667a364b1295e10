javac Server.java
