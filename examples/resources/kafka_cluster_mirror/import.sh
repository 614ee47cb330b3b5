terraform import kafka_cluster_mirror.dr east-to-west
