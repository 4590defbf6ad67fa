PRAGMA application_id = 1463896903;
PRAGMA user_version = 2;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE Edges (
    id TEXT PRIMARY KEY,
    user_id TEXT,
    source TEXT NOT NULL REFERENCES Nodes(id) ON DELETE CASCADE,
    target TEXT NOT NULL REFERENCES Nodes(id) ON DELETE CASCADE,
    type TEXT NOT NULL,
    data TEXT NOT NULL
);
INSERT INTO "Edges" VALUES('cddb6ee9-5681-45b6-8cc8-90fa0915ccae','ann','@owner','@ann','CAN_REPLY_TO','{"id":"cddb6ee9-5681-45b6-8cc8-90fa0915ccae","source":"@owner","target":"@ann","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"ann"}}');
INSERT INTO "Edges" VALUES('59081ac5-9845-4450-b729-bfca7e1a89c0','bob','@owner','@bob','CAN_REPLY_TO','{"id":"59081ac5-9845-4450-b729-bfca7e1a89c0","source":"@owner","target":"@bob","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"bob"}}');
INSERT INTO "Edges" VALUES('44240741-3508-4e30-b996-07f68d314a3e','cat','@owner','@cat','CAN_REPLY_TO','{"id":"44240741-3508-4e30-b996-07f68d314a3e","source":"@owner","target":"@cat","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"cat"}}');
INSERT INTO "Edges" VALUES('d77f0615-9682-40ee-a98a-773ded268936','dan','@owner','@dan','CAN_REPLY_TO','{"id":"d77f0615-9682-40ee-a98a-773ded268936","source":"@owner","target":"@dan","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"dan"}}');
INSERT INTO "Edges" VALUES('c68204fc-10e1-4042-b232-74f2583933a1','eve','@owner','@eve','CAN_REPLY_TO','{"id":"c68204fc-10e1-4042-b232-74f2583933a1","source":"@owner","target":"@eve","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"eve"}}');
INSERT INTO "Edges" VALUES('5e463745-0eb7-4057-b07b-05780cd3a803','owner','@ann','@owner','CAN_REPLY_TO','{"id":"5e463745-0eb7-4057-b07b-05780cd3a803","source":"@ann","target":"@owner","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"owner"}}');
INSERT INTO "Edges" VALUES('a7647edd-b6a9-44bc-bef8-d7d2afd7295f','bob','@ann','@bob','CAN_REPLY_TO','{"id":"a7647edd-b6a9-44bc-bef8-d7d2afd7295f","source":"@ann","target":"@bob","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"bob"}}');
INSERT INTO "Edges" VALUES('bcc89c6e-894a-4ae7-bee5-e1ab0cabbac8','cat','@ann','@cat','CAN_REPLY_TO','{"id":"bcc89c6e-894a-4ae7-bee5-e1ab0cabbac8","source":"@ann","target":"@cat","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"cat"}}');
INSERT INTO "Edges" VALUES('34f7bca7-ba3f-4eb9-8319-b6e3ab3217c4','dan','@ann','@dan','CAN_REPLY_TO','{"id":"34f7bca7-ba3f-4eb9-8319-b6e3ab3217c4","source":"@ann","target":"@dan","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"dan"}}');
INSERT INTO "Edges" VALUES('f75ce9fc-f50e-45be-b8c9-263ab269ebf2','eve','@ann','@eve','CAN_REPLY_TO','{"id":"f75ce9fc-f50e-45be-b8c9-263ab269ebf2","source":"@ann","target":"@eve","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"eve"}}');
INSERT INTO "Edges" VALUES('4901d8d2-9304-47c1-b7b6-ce958b0f3e72','owner','@bob','@owner','CAN_REPLY_TO','{"id":"4901d8d2-9304-47c1-b7b6-ce958b0f3e72","source":"@bob","target":"@owner","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"owner"}}');
INSERT INTO "Edges" VALUES('4256b2cc-fdcb-4959-a23d-2a381ef93cf6','ann','@bob','@ann','CAN_REPLY_TO','{"id":"4256b2cc-fdcb-4959-a23d-2a381ef93cf6","source":"@bob","target":"@ann","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"ann"}}');
INSERT INTO "Edges" VALUES('7700abaa-62d0-49bd-870f-744e55f97991','cat','@bob','@cat','CAN_REPLY_TO','{"id":"7700abaa-62d0-49bd-870f-744e55f97991","source":"@bob","target":"@cat","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"cat"}}');
INSERT INTO "Edges" VALUES('991a1e9d-1925-4f44-9aa1-c35c51c83062','dan','@bob','@dan','CAN_REPLY_TO','{"id":"991a1e9d-1925-4f44-9aa1-c35c51c83062","source":"@bob","target":"@dan","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"dan"}}');
INSERT INTO "Edges" VALUES('f831cecc-2ea1-4d1f-ac62-6ba6b5d89e9c','eve','@bob','@eve','CAN_REPLY_TO','{"id":"f831cecc-2ea1-4d1f-ac62-6ba6b5d89e9c","source":"@bob","target":"@eve","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"eve"}}');
INSERT INTO "Edges" VALUES('62f56ea6-90d1-4afb-94a5-b8e973f40b79','owner','@cat','@owner','CAN_REPLY_TO','{"id":"62f56ea6-90d1-4afb-94a5-b8e973f40b79","source":"@cat","target":"@owner","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"owner"}}');
INSERT INTO "Edges" VALUES('54eefb16-472a-49b3-ac98-5483246f5bff','ann','@cat','@ann','CAN_REPLY_TO','{"id":"54eefb16-472a-49b3-ac98-5483246f5bff","source":"@cat","target":"@ann","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"ann"}}');
INSERT INTO "Edges" VALUES('14283e9d-6efc-47aa-acca-d1934ad92983','bob','@cat','@bob','CAN_REPLY_TO','{"id":"14283e9d-6efc-47aa-acca-d1934ad92983","source":"@cat","target":"@bob","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"bob"}}');
INSERT INTO "Edges" VALUES('053c38ba-dd46-41e9-a5b1-0dd6be038115','dan','@cat','@dan','CAN_REPLY_TO','{"id":"053c38ba-dd46-41e9-a5b1-0dd6be038115","source":"@cat","target":"@dan","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"dan"}}');
INSERT INTO "Edges" VALUES('2604f775-ceeb-4f07-9773-c9a72a736e5b','eve','@cat','@eve','CAN_REPLY_TO','{"id":"2604f775-ceeb-4f07-9773-c9a72a736e5b","source":"@cat","target":"@eve","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"eve"}}');
INSERT INTO "Edges" VALUES('3d9b77d7-be61-44e8-8b9a-2819df219580','owner','@dan','@owner','CAN_REPLY_TO','{"id":"3d9b77d7-be61-44e8-8b9a-2819df219580","source":"@dan","target":"@owner","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"owner"}}');
INSERT INTO "Edges" VALUES('1b4e55e9-1594-42bb-accd-f137dd74f973','ann','@dan','@ann','CAN_REPLY_TO','{"id":"1b4e55e9-1594-42bb-accd-f137dd74f973","source":"@dan","target":"@ann","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"ann"}}');
INSERT INTO "Edges" VALUES('061b35b4-5f29-4207-ba7c-652ce5f382cd','bob','@dan','@bob','CAN_REPLY_TO','{"id":"061b35b4-5f29-4207-ba7c-652ce5f382cd","source":"@dan","target":"@bob","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"bob"}}');
INSERT INTO "Edges" VALUES('a689438c-d076-4f97-b598-e49f71aef92e','cat','@dan','@cat','CAN_REPLY_TO','{"id":"a689438c-d076-4f97-b598-e49f71aef92e","source":"@dan","target":"@cat","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"cat"}}');
INSERT INTO "Edges" VALUES('2df0058c-dfca-4f28-81f4-8b3e28c7f4d4','eve','@dan','@eve','CAN_REPLY_TO','{"id":"2df0058c-dfca-4f28-81f4-8b3e28c7f4d4","source":"@dan","target":"@eve","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"eve"}}');
INSERT INTO "Edges" VALUES('5b101068-a4e6-47c7-8ae1-2764ba43a5c7','owner','@eve','@owner','CAN_REPLY_TO','{"id":"5b101068-a4e6-47c7-8ae1-2764ba43a5c7","source":"@eve","target":"@owner","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"owner"}}');
INSERT INTO "Edges" VALUES('cfb2f918-b4ad-448b-b415-6bede28a7084','ann','@eve','@ann','CAN_REPLY_TO','{"id":"cfb2f918-b4ad-448b-b415-6bede28a7084","source":"@eve","target":"@ann","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"ann"}}');
INSERT INTO "Edges" VALUES('d8b5b167-7104-4448-bee3-ea67384881d0','bob','@eve','@bob','CAN_REPLY_TO','{"id":"d8b5b167-7104-4448-bee3-ea67384881d0","source":"@eve","target":"@bob","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"bob"}}');
INSERT INTO "Edges" VALUES('3b1cb78d-4537-4351-bada-39a30bbf4ef0','cat','@eve','@cat','CAN_REPLY_TO','{"id":"3b1cb78d-4537-4351-bada-39a30bbf4ef0","source":"@eve","target":"@cat","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"cat"}}');
INSERT INTO "Edges" VALUES('1dc27a81-63f8-40cc-ba54-a1347d06e179','dan','@eve','@dan','CAN_REPLY_TO','{"id":"1dc27a81-63f8-40cc-ba54-a1347d06e179","source":"@eve","target":"@dan","type":"CAN_REPLY_TO","properties":{"weight":1,"grantedAt":"2026-12-26T11:34:54.375Z","seenAt":"2026-12-26T11:34:54.375Z","userId":"dan"}}');
INSERT INTO "Edges" VALUES('fc1d8709-0bdd-4aac-8f8c-c07f4d7d6071','ann','@ann','WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c','SUBSCRIBES_TO','{"id":"fc1d8709-0bdd-4aac-8f8c-c07f4d7d6071","source":"@ann","target":"WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"ann"}}');
INSERT INTO "Edges" VALUES('1b089ad5-03fc-48fd-ac6f-b9be1e5eb113','ann','@ann','WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421','SUBSCRIBES_TO','{"id":"1b089ad5-03fc-48fd-ac6f-b9be1e5eb113","source":"@ann","target":"WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"ann"}}');
INSERT INTO "Edges" VALUES('7d1d6d0d-edb9-4bae-928a-4ec5636fc995','bob','@bob','WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532','SUBSCRIBES_TO','{"id":"7d1d6d0d-edb9-4bae-928a-4ec5636fc995","source":"@bob","target":"WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"bob"}}');
INSERT INTO "Edges" VALUES('641dd7ae-7599-4a59-bc1a-17f5f3696338','bob','@bob','WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6','SUBSCRIBES_TO','{"id":"641dd7ae-7599-4a59-bc1a-17f5f3696338","source":"@bob","target":"WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"bob"}}');
INSERT INTO "Edges" VALUES('d5f965e4-70ee-465e-b8b7-68e1e0273409','cat','@cat','WAKE_SUB:fbee6809-6b51-4c4f-96a2-39b651c91537','SUBSCRIBES_TO','{"id":"d5f965e4-70ee-465e-b8b7-68e1e0273409","source":"@cat","target":"WAKE_SUB:fbee6809-6b51-4c4f-96a2-39b651c91537","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"cat"}}');
INSERT INTO "Edges" VALUES('7fa119be-6314-435d-9c2c-98eff236153f','cat','@cat','WAKE_SUB:6253c6ae-c346-435c-a73c-6f54024a30c6','SUBSCRIBES_TO','{"id":"7fa119be-6314-435d-9c2c-98eff236153f","source":"@cat","target":"WAKE_SUB:6253c6ae-c346-435c-a73c-6f54024a30c6","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"cat"}}');
INSERT INTO "Edges" VALUES('c01171de-ab70-4883-97b2-4ddfab99d4cb','dan','@dan','WAKE_SUB:08a63ded-fca5-4622-adb0-426888dd643c','SUBSCRIBES_TO','{"id":"c01171de-ab70-4883-97b2-4ddfab99d4cb","source":"@dan","target":"WAKE_SUB:08a63ded-fca5-4622-adb0-426888dd643c","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"dan"}}');
INSERT INTO "Edges" VALUES('ade0bae9-02de-4bd9-a0f3-03d59a5beddf','dan','@dan','WAKE_SUB:6cc43818-3efa-4dd4-8744-b72521c6f085','SUBSCRIBES_TO','{"id":"ade0bae9-02de-4bd9-a0f3-03d59a5beddf","source":"@dan","target":"WAKE_SUB:6cc43818-3efa-4dd4-8744-b72521c6f085","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"dan"}}');
INSERT INTO "Edges" VALUES('c2d903c0-a479-43a3-9eca-4b97d76aa286','eve','@eve','WAKE_SUB:6a5a30fa-0461-4bc3-a2ae-3f778566dd08','SUBSCRIBES_TO','{"id":"c2d903c0-a479-43a3-9eca-4b97d76aa286","source":"@eve","target":"WAKE_SUB:6a5a30fa-0461-4bc3-a2ae-3f778566dd08","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"eve"}}');
INSERT INTO "Edges" VALUES('f5e22f7d-0900-4287-982f-2e828f7634e5','eve','@eve','WAKE_SUB:4a510f7a-05e0-4754-96dd-f8f3a659a265','SUBSCRIBES_TO','{"id":"f5e22f7d-0900-4287-982f-2e828f7634e5","source":"@eve","target":"WAKE_SUB:4a510f7a-05e0-4754-96dd-f8f3a659a265","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"eve"}}');
INSERT INTO "Edges" VALUES('2fd8413a-517e-4340-88b4-1760af58f1c7','owner','@owner','WAKE_SUB:9ce2ed86-3d9f-45ac-ac81-fd5b86544083','SUBSCRIBES_TO','{"id":"2fd8413a-517e-4340-88b4-1760af58f1c7","source":"@owner","target":"WAKE_SUB:9ce2ed86-3d9f-45ac-ac81-fd5b86544083","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"owner"}}');
INSERT INTO "Edges" VALUES('c78b3566-c187-4c8b-ae98-287861d884f2','owner','@owner','WAKE_SUB:6fff71f8-df3f-4365-a6df-f1eaad1da565','SUBSCRIBES_TO','{"id":"c78b3566-c187-4c8b-ae98-287861d884f2","source":"@owner","target":"WAKE_SUB:6fff71f8-df3f-4365-a6df-f1eaad1da565","type":"SUBSCRIBES_TO","properties":{"weight":1,"userId":"owner"}}');
INSERT INTO "Edges" VALUES('4b19e970-4b45-43ab-804b-43a5b69afcef','ann','MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a','@ann','SENT_BY','{"id":"4b19e970-4b45-43ab-804b-43a5b69afcef","source":"MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a","target":"@ann","type":"SENT_BY","properties":{"weight":1,"timestamp":"2026-12-26T11:35:00.000Z","userId":"ann","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('43b1372e-3c54-4e6c-abbc-18e77ef12d96','ann','MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a','@cat','SENT_TO','{"id":"43b1372e-3c54-4e6c-abbc-18e77ef12d96","source":"MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a","target":"@cat","type":"SENT_TO","properties":{"weight":1,"timestamp":"2026-12-26T11:35:00.000Z","userId":"ann","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('5536d25d-2ca3-4a0b-b38e-8283340f40fe','ann','MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','@ann','SENT_BY','{"id":"5536d25d-2ca3-4a0b-b38e-8283340f40fe","source":"MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7","target":"@ann","type":"SENT_BY","properties":{"weight":1,"timestamp":"2026-12-26T12:41:40.000Z","userId":"ann","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('5dbaef41-39f4-48a2-896a-5c2680f87c51','ann','MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','@bob','SENT_TO','{"id":"5dbaef41-39f4-48a2-896a-5c2680f87c51","source":"MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7","target":"@bob","type":"SENT_TO","properties":{"weight":1,"timestamp":"2026-12-26T12:41:40.000Z","userId":"ann","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('a06f3d92-7e54-448c-80b9-6be0d9e017e3','ann','MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','release','PART_OF_THREAD','{"id":"a06f3d92-7e54-448c-80b9-6be0d9e017e3","source":"MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7","target":"release","type":"PART_OF_THREAD","properties":{"weight":1,"timestamp":"2026-12-26T12:41:40.000Z","userId":"ann","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('12cfa8e0-08d3-49df-ab72-14363bc09010','ann','MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','parser','TAGGED_CONCEPT','{"id":"12cfa8e0-08d3-49df-ab72-14363bc09010","source":"MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7","target":"parser","type":"TAGGED_CONCEPT","properties":{"weight":1,"timestamp":"2026-12-26T12:41:40.000Z","userId":"ann","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('e6ff8336-c120-4961-825e-4c68c717fb78','bob','MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63','@bob','SENT_BY','{"id":"e6ff8336-c120-4961-825e-4c68c717fb78","source":"MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63","target":"@bob","type":"SENT_BY","properties":{"weight":1,"timestamp":"2026-12-26T12:41:45.000Z","userId":"bob","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('cad52582-2dac-4313-b832-d2bf6ed1fd7e','bob','MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63','@ann','SENT_TO','{"id":"cad52582-2dac-4313-b832-d2bf6ed1fd7e","source":"MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63","target":"@ann","type":"SENT_TO","properties":{"weight":1,"timestamp":"2026-12-26T12:41:45.000Z","userId":"bob","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('da3941e5-f00f-4d71-b15e-d0a11b71ea02','bob','MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63','MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','IN_REPLY_TO','{"id":"da3941e5-f00f-4d71-b15e-d0a11b71ea02","source":"MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63","target":"MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7","type":"IN_REPLY_TO","properties":{"weight":1,"timestamp":"2026-12-26T12:41:45.000Z","userId":"bob","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('688d49b8-c922-4f8c-a243-2f38cdbd6aa0','bob','MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63','release','PART_OF_THREAD','{"id":"688d49b8-c922-4f8c-a243-2f38cdbd6aa0","source":"MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63","target":"release","type":"PART_OF_THREAD","properties":{"weight":1,"timestamp":"2026-12-26T12:41:45.000Z","userId":"bob","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('293f45bd-3561-4acd-ae90-fcf34c2834c1','wake-daemon','MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e','@wake-daemon','SENT_BY','{"id":"293f45bd-3561-4acd-ae90-fcf34c2834c1","source":"MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e","target":"@wake-daemon","type":"SENT_BY","properties":{"weight":1,"timestamp":"2026-12-26T12:53:27.000Z","userId":"wake-daemon","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('96868fa1-0b05-42e3-9a33-ce3d5b8760be','wake-daemon','MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e','@owner','SENT_TO','{"id":"96868fa1-0b05-42e3-9a33-ce3d5b8760be","source":"MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e","target":"@owner","type":"SENT_TO","properties":{"weight":1,"timestamp":"2026-12-26T12:53:27.000Z","userId":"wake-daemon","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('04a5d3aa-bea9-4c74-84a4-2137d6dffd82','wake-daemon','MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e','alert','TAGGED_CONCEPT','{"id":"04a5d3aa-bea9-4c74-84a4-2137d6dffd82","source":"MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e","target":"alert","type":"TAGGED_CONCEPT","properties":{"weight":1,"timestamp":"2026-12-26T12:53:27.000Z","userId":"wake-daemon","sharedEntity":true}}');
INSERT INTO "Edges" VALUES('8fd8b986-950f-4f33-a622-b099bc2c6d2b','wake-daemon','MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e','alert:stuck','TAGGED_CONCEPT','{"id":"8fd8b986-950f-4f33-a622-b099bc2c6d2b","source":"MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e","target":"alert:stuck","type":"TAGGED_CONCEPT","properties":{"weight":1,"timestamp":"2026-12-26T12:53:27.000Z","userId":"wake-daemon","sharedEntity":true}}');
CREATE TABLE GraphIdentity(id);
INSERT INTO "GraphIdentity" VALUES('2d4a713977a3b50bac7bcc8ae9105ad9');
CREATE TABLE GraphLog (
    log_id INTEGER PRIMARY KEY AUTOINCREMENT,
    entity_id TEXT NOT NULL,
    entity_type TEXT NOT NULL,
    event_id TEXT,
    event_payload TEXT
);
INSERT INTO "GraphLog" VALUES(1,'AGENT:*','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(2,'@owner','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(3,'@owner','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(4,'@ann','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(5,'@ann','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(6,'@bob','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(7,'@bob','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(8,'@cat','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(9,'@cat','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(10,'@dan','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(11,'@dan','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(12,'@eve','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(13,'@eve','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(14,'cddb6ee9-5681-45b6-8cc8-90fa0915ccae','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(15,'59081ac5-9845-4450-b729-bfca7e1a89c0','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(16,'44240741-3508-4e30-b996-07f68d314a3e','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(17,'d77f0615-9682-40ee-a98a-773ded268936','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(18,'c68204fc-10e1-4042-b232-74f2583933a1','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(19,'5e463745-0eb7-4057-b07b-05780cd3a803','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(20,'a7647edd-b6a9-44bc-bef8-d7d2afd7295f','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(21,'bcc89c6e-894a-4ae7-bee5-e1ab0cabbac8','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(22,'34f7bca7-ba3f-4eb9-8319-b6e3ab3217c4','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(23,'f75ce9fc-f50e-45be-b8c9-263ab269ebf2','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(24,'4901d8d2-9304-47c1-b7b6-ce958b0f3e72','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(25,'4256b2cc-fdcb-4959-a23d-2a381ef93cf6','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(26,'7700abaa-62d0-49bd-870f-744e55f97991','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(27,'991a1e9d-1925-4f44-9aa1-c35c51c83062','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(28,'f831cecc-2ea1-4d1f-ac62-6ba6b5d89e9c','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(29,'62f56ea6-90d1-4afb-94a5-b8e973f40b79','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(30,'54eefb16-472a-49b3-ac98-5483246f5bff','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(31,'14283e9d-6efc-47aa-acca-d1934ad92983','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(32,'053c38ba-dd46-41e9-a5b1-0dd6be038115','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(33,'2604f775-ceeb-4f07-9773-c9a72a736e5b','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(34,'3d9b77d7-be61-44e8-8b9a-2819df219580','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(35,'1b4e55e9-1594-42bb-accd-f137dd74f973','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(36,'061b35b4-5f29-4207-ba7c-652ce5f382cd','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(37,'a689438c-d076-4f97-b598-e49f71aef92e','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(38,'2df0058c-dfca-4f28-81f4-8b3e28c7f4d4','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(39,'5b101068-a4e6-47c7-8ae1-2764ba43a5c7','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(40,'cfb2f918-b4ad-448b-b415-6bede28a7084','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(41,'d8b5b167-7104-4448-bee3-ea67384881d0','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(42,'3b1cb78d-4537-4351-bada-39a30bbf4ef0','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(43,'1dc27a81-63f8-40cc-ba54-a1347d06e179','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(44,'WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(45,'fc1d8709-0bdd-4aac-8f8c-c07f4d7d6071','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(46,'WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(47,'1b089ad5-03fc-48fd-ac6f-b9be1e5eb113','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(48,'WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(49,'7d1d6d0d-edb9-4bae-928a-4ec5636fc995','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(50,'WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(51,'641dd7ae-7599-4a59-bc1a-17f5f3696338','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(52,'WAKE_SUB:fbee6809-6b51-4c4f-96a2-39b651c91537','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(53,'d5f965e4-70ee-465e-b8b7-68e1e0273409','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(54,'WAKE_SUB:6253c6ae-c346-435c-a73c-6f54024a30c6','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(55,'7fa119be-6314-435d-9c2c-98eff236153f','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(56,'WAKE_SUB:08a63ded-fca5-4622-adb0-426888dd643c','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(57,'c01171de-ab70-4883-97b2-4ddfab99d4cb','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(58,'WAKE_SUB:6cc43818-3efa-4dd4-8744-b72521c6f085','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(59,'ade0bae9-02de-4bd9-a0f3-03d59a5beddf','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(60,'WAKE_SUB:6a5a30fa-0461-4bc3-a2ae-3f778566dd08','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(61,'c2d903c0-a479-43a3-9eca-4b97d76aa286','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(62,'WAKE_SUB:4a510f7a-05e0-4754-96dd-f8f3a659a265','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(63,'f5e22f7d-0900-4287-982f-2e828f7634e5','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(64,'WAKE_SUB:9ce2ed86-3d9f-45ac-ac81-fd5b86544083','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(65,'2fd8413a-517e-4340-88b4-1760af58f1c7','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(66,'WAKE_SUB:6fff71f8-df3f-4365-a6df-f1eaad1da565','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(67,'c78b3566-c187-4c8b-ae98-287861d884f2','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(68,'MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(69,'4b19e970-4b45-43ab-804b-43a5b69afcef','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(70,'43b1372e-3c54-4e6c-abbc-18e77ef12d96','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(71,'MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(72,'5536d25d-2ca3-4a0b-b38e-8283340f40fe','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(73,'5dbaef41-39f4-48a2-896a-5c2680f87c51','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(74,'release','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(75,'a06f3d92-7e54-448c-80b9-6be0d9e017e3','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(76,'parser','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(77,'12cfa8e0-08d3-49df-ab72-14363bc09010','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(78,'AGENT_TURN_PRESENCE:@bob:done','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(79,'MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(80,'MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','task_state_changed','e5dd12bc-51db-4f69-9ca4-c460bf5cf5c2','{"schemaVersion":"task-state-change.v1","taskId":"MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7","previousState":"Submitted","newState":"Working","originator":"@ann","assignee":"@bob","assignmentAuthority":"memory-core.v1","lastModifiedAt":"2026-12-26T12:41:45.000Z","actor":"@bob"}');
INSERT INTO "GraphLog" VALUES(81,'AGENT_TURN_PRESENCE:@bob:done','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(82,'MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(83,'MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(84,'e6ff8336-c120-4961-825e-4c68c717fb78','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(85,'cad52582-2dac-4313-b832-d2bf6ed1fd7e','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(86,'da3941e5-f00f-4d71-b15e-d0a11b71ea02','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(87,'688d49b8-c922-4f8c-a243-2f38cdbd6aa0','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(88,'AGENT_TURN_PRESENCE:@bob:done','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(89,'SCHEDULED_MAIL:2026-12-26T13:15:10.000Z/@ann/MESSAGE:021f10d1-e748-4177-afe3-6c56608235ed','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(90,'@wake-daemon','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(91,'MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(92,'293f45bd-3561-4acd-ae90-fcf34c2834c1','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(93,'96868fa1-0b05-42e3-9a33-ce3d5b8760be','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(94,'alert','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(95,'04a5d3aa-bea9-4c74-84a4-2137d6dffd82','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(96,'alert:stuck','nodes',NULL,NULL);
INSERT INTO "GraphLog" VALUES(97,'8fd8b986-950f-4f33-a622-b099bc2c6d2b','edges',NULL,NULL);
INSERT INTO "GraphLog" VALUES(98,'AGENT_TURN_PRESENCE:@dan:open','nodes',NULL,NULL);
CREATE TABLE Mail (
    message_id TEXT, seat TEXT, type TEXT, seq, sender, sent_at, read_at, archived_at, expires_at,
    listed, urgent, retracted, unread, assignee, next_mover, moved_at, seen_by, seen_at, moved_by, PRIMARY KEY (message_id, seat, type)
) WITHOUT ROWID;
INSERT INTO "Mail" VALUES('MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e','@owner','SENT_TO',28,'@wake-daemon','2026-12-26T12:53:27.000Z',NULL,NULL,NULL,1,1,0,1,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "Mail" VALUES('MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a','@cat','SENT_TO',20,'@ann','2026-12-26T11:35:00.000Z',NULL,NULL,NULL,1,0,0,1,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "Mail" VALUES('MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63','@ann','SENT_TO',25,'@bob','2026-12-26T12:41:45.000Z',NULL,NULL,NULL,1,0,0,1,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "Mail" VALUES('MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','@bob','SENT_TO',21,'@ann','2026-12-26T12:41:40.000Z','2026-12-26T12:41:45.000Z',NULL,NULL,1,0,0,0,'@bob','@bob','2026-12-26T12:41:45.000Z','{"@bob":"2026-12-26T12:41:45.000Z"}',NULL,'{"@bob":"2026-12-26T12:41:45.000Z"}');
CREATE TABLE Messages (
    id TEXT PRIMARY KEY, seq, sender, sent_at, read_at, archived_at, urgent, retracted, thread,
    tags, task, orphaned
) WITHOUT ROWID;
INSERT INTO "Messages" VALUES('MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e',28,'@wake-daemon','2026-12-26T12:53:27.000Z',NULL,NULL,1,0,NULL,'["alert","alert:stuck"]',NULL,0);
INSERT INTO "Messages" VALUES('MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a',20,'@ann','2026-12-26T11:35:00.000Z',NULL,NULL,0,0,NULL,'[]',NULL,0);
INSERT INTO "Messages" VALUES('MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63',25,'@bob','2026-12-26T12:41:45.000Z',NULL,NULL,0,0,'release','[]',NULL,0);
INSERT INTO "Messages" VALUES('MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7',21,'@ann','2026-12-26T12:41:40.000Z','2026-12-26T12:41:45.000Z',NULL,0,0,'release','["parser"]','{"state":"Working","expiresAt":null,"claimant":"@bob","movedAt":"2026-12-26T12:41:45.000Z","seenBy":{"@bob":"2026-12-26T12:41:45.000Z"},"seenAt":null,"movedBy":{"@bob":"2026-12-26T12:41:45.000Z"}}',0);
CREATE TABLE Nodes (id TEXT PRIMARY KEY, user_id TEXT, data TEXT NOT NULL);
INSERT INTO "Nodes" VALUES('AGENT:*',NULL,'{"id":"AGENT:*","label":"BroadcastSentinel","properties":{"name":"Broadcast","accountType":"sentinel","userId":null}}');
INSERT INTO "Nodes" VALUES('@owner',NULL,'{"id":"@owner","label":"AgentIdentity","properties":{"name":"owner","description":"","accountType":"human","modelFamily":null,"participationStatus":"active","role":"The person in charge."}}');
INSERT INTO "Nodes" VALUES('@ann',NULL,'{"id":"@ann","label":"AgentIdentity","properties":{"name":"ann","description":"","accountType":"agent","modelFamily":"claude","participationStatus":"active","role":"Plans the work.","inTeam":true}}');
INSERT INTO "Nodes" VALUES('@bob',NULL,'{"id":"@bob","label":"AgentIdentity","properties":{"name":"bob","description":"","accountType":"agent","modelFamily":null,"participationStatus":"active","role":null,"inTeam":true}}');
INSERT INTO "Nodes" VALUES('@cat',NULL,'{"id":"@cat","label":"AgentIdentity","properties":{"name":"cat","description":"","accountType":"agent","modelFamily":null,"participationStatus":"active","role":null,"inTeam":true}}');
INSERT INTO "Nodes" VALUES('@dan',NULL,'{"id":"@dan","label":"AgentIdentity","properties":{"name":"dan","description":"","accountType":"agent","modelFamily":null,"participationStatus":"active","role":null,"inTeam":true}}');
INSERT INTO "Nodes" VALUES('@eve',NULL,'{"id":"@eve","label":"AgentIdentity","properties":{"name":"eve","description":"","accountType":"agent","modelFamily":null,"participationStatus":"active","role":null,"inTeam":true}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c','ann','{"id":"WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:8fe18739-fae5-443c-9a17-3a68ee4d198c","description":"","agentIdentity":"@ann","trigger":"SENT_TO_ME","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","signingKey":"e287cd5bbc42ba9b7cce3d35ad401c05b28c448e2b41a6bd5ff9cd2ae0c2aedc"},"createdAt":"2026-12-26T11:34:54.383Z","updatedAt":"2026-12-26T11:34:54.383Z","userId":"ann","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421','ann','{"id":"WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:2efb9031-b3a9-4601-8a3c-ce8da49fd421","description":"","agentIdentity":"@ann","trigger":"TASK_STATE_CHANGED","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","signingKey":"e287cd5bbc42ba9b7cce3d35ad401c05b28c448e2b41a6bd5ff9cd2ae0c2aedc"},"createdAt":"2026-12-26T11:34:54.385Z","updatedAt":"2026-12-26T11:34:54.385Z","userId":"ann","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532','bob','{"id":"WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:aa532a54-8e49-4744-9aec-aa352b65d532","description":"","agentIdentity":"@bob","trigger":"SENT_TO_ME","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","maxWakesPerHour":30,"signingKey":"bfe38a8c70739599e13bbcf67fe13e10155a86a718d0b840ed4b8b1d3aad4379"},"createdAt":"2026-12-26T11:34:54.391Z","updatedAt":"2026-12-26T11:34:54.391Z","userId":"bob","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6','bob','{"id":"WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:6dcfd3e0-4f7e-497b-b6a8-ed556cc471c6","description":"","agentIdentity":"@bob","trigger":"TASK_STATE_CHANGED","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","maxWakesPerHour":30,"signingKey":"bfe38a8c70739599e13bbcf67fe13e10155a86a718d0b840ed4b8b1d3aad4379"},"createdAt":"2026-12-26T11:34:54.394Z","updatedAt":"2026-12-26T11:34:54.394Z","userId":"bob","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:fbee6809-6b51-4c4f-96a2-39b651c91537','cat','{"id":"WAKE_SUB:fbee6809-6b51-4c4f-96a2-39b651c91537","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:fbee6809-6b51-4c4f-96a2-39b651c91537","description":"","agentIdentity":"@cat","trigger":"SENT_TO_ME","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","pace":"timers","followUp":0,"coalesceWindow":5,"signingKey":"b04f6cee0b6c34cc559fb964a456271bf65407e2d4154caf1e64e750155110a1"},"createdAt":"2026-12-26T11:34:54.402Z","updatedAt":"2026-12-26T11:34:54.402Z","userId":"cat","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:6253c6ae-c346-435c-a73c-6f54024a30c6','cat','{"id":"WAKE_SUB:6253c6ae-c346-435c-a73c-6f54024a30c6","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:6253c6ae-c346-435c-a73c-6f54024a30c6","description":"","agentIdentity":"@cat","trigger":"TASK_STATE_CHANGED","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","pace":"timers","followUp":0,"coalesceWindow":5,"signingKey":"b04f6cee0b6c34cc559fb964a456271bf65407e2d4154caf1e64e750155110a1"},"createdAt":"2026-12-26T11:34:54.405Z","updatedAt":"2026-12-26T11:34:54.405Z","userId":"cat","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:08a63ded-fca5-4622-adb0-426888dd643c','dan','{"id":"WAKE_SUB:08a63ded-fca5-4622-adb0-426888dd643c","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:08a63ded-fca5-4622-adb0-426888dd643c","description":"","agentIdentity":"@dan","trigger":"SENT_TO_ME","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","signingKey":"14f5b8c4608002d051998e50422ab95c547cc4716074fa411c6460af84321416"},"createdAt":"2026-12-26T11:34:54.415Z","updatedAt":"2026-12-26T11:34:54.415Z","userId":"dan","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:6cc43818-3efa-4dd4-8744-b72521c6f085','dan','{"id":"WAKE_SUB:6cc43818-3efa-4dd4-8744-b72521c6f085","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:6cc43818-3efa-4dd4-8744-b72521c6f085","description":"","agentIdentity":"@dan","trigger":"TASK_STATE_CHANGED","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","signingKey":"14f5b8c4608002d051998e50422ab95c547cc4716074fa411c6460af84321416"},"createdAt":"2026-12-26T11:34:54.416Z","updatedAt":"2026-12-26T11:34:54.416Z","userId":"dan","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:6a5a30fa-0461-4bc3-a2ae-3f778566dd08','eve','{"id":"WAKE_SUB:6a5a30fa-0461-4bc3-a2ae-3f778566dd08","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:6a5a30fa-0461-4bc3-a2ae-3f778566dd08","description":"","agentIdentity":"@eve","trigger":"SENT_TO_ME","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:8788/wake","signingKey":"30b30fc7fc8848055a37ec9bb61420246a1d81ddae5dea53aa8ed2e56857d5b8"},"createdAt":"2026-12-26T11:34:54.424Z","updatedAt":"2026-12-26T11:34:54.424Z","userId":"eve","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:4a510f7a-05e0-4754-96dd-f8f3a659a265','eve','{"id":"WAKE_SUB:4a510f7a-05e0-4754-96dd-f8f3a659a265","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:4a510f7a-05e0-4754-96dd-f8f3a659a265","description":"","agentIdentity":"@eve","trigger":"TASK_STATE_CHANGED","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:8788/wake","signingKey":"30b30fc7fc8848055a37ec9bb61420246a1d81ddae5dea53aa8ed2e56857d5b8"},"createdAt":"2026-12-26T11:34:54.429Z","updatedAt":"2026-12-26T11:34:54.429Z","userId":"eve","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:9ce2ed86-3d9f-45ac-ac81-fd5b86544083','owner','{"id":"WAKE_SUB:9ce2ed86-3d9f-45ac-ac81-fd5b86544083","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:9ce2ed86-3d9f-45ac-ac81-fd5b86544083","description":"","agentIdentity":"@owner","trigger":"SENT_TO_ME","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","signingKey":"de4e6df0f04089503bbd0dd15698324131edc86dd3213ad829c12e71e96c5550"},"createdAt":"2026-12-26T11:34:54.436Z","updatedAt":"2026-12-26T11:34:54.436Z","userId":"owner","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('WAKE_SUB:6fff71f8-df3f-4365-a6df-f1eaad1da565','owner','{"id":"WAKE_SUB:6fff71f8-df3f-4365-a6df-f1eaad1da565","label":"WAKE_SUBSCRIPTION","properties":{"name":"WAKE_SUB:6fff71f8-df3f-4365-a6df-f1eaad1da565","description":"","agentIdentity":"@owner","trigger":"TASK_STATE_CHANGED","filters":{},"harnessTarget":"a2a-webhook","harnessTargetMetadata":{"url":"http://127.0.0.1:40001/wake","signingKey":"de4e6df0f04089503bbd0dd15698324131edc86dd3213ad829c12e71e96c5550"},"createdAt":"2026-12-26T11:34:54.438Z","updatedAt":"2026-12-26T11:34:54.438Z","userId":"owner","sharedEntity":false,"status":"active"}}');
INSERT INTO "Nodes" VALUES('MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a','ann','{"id":"MESSAGE:1f3ac6ad-097d-4bbc-a2c4-9a0e211b7f0a","label":"MESSAGE","properties":{"name":"Missed","description":"","subject":"Missed","bodyText":"","priority":"normal","sentAt":"2026-12-26T11:35:00.000Z","readAt":null,"from":"@ann","to":"@cat","inReplyTo":null,"partOfThread":null,"taggedConcepts":[],"wakeSuppressed":false,"userId":"ann","sharedEntity":true}}');
INSERT INTO "Nodes" VALUES('MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7','ann','{"id":"MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7","label":"MESSAGE","properties":{"name":"Build it","description":"","subject":"Build it","bodyText":"Gr\u00fc\u00dfe\n","priority":"normal","sentAt":"2026-12-26T12:41:40.000Z","readAt":"2026-12-26T12:41:45.000Z","from":"@ann","to":"@bob","inReplyTo":null,"partOfThread":"release","taggedConcepts":["parser"],"wakeSuppressed":false,"userId":"ann","sharedEntity":true,"task":{"state":"Working","assignee":"@bob"},"taskAssignmentAuthority":"memory-core.v1","lastModifiedAt":"2026-12-26T12:41:45.000Z","taskSeenBy":{"@bob":"2026-12-26T12:41:45.000Z"},"taskMovedBy":{"@bob":"2026-12-26T12:41:45.000Z"}}}');
INSERT INTO "Nodes" VALUES('release',NULL,'{"id":"release","label":"THREAD","properties":{"name":"release","description":"","userId":null}}');
INSERT INTO "Nodes" VALUES('parser',NULL,'{"id":"parser","label":"CONCEPT","properties":{"name":"parser","description":"","canonicalConceptId":"parser","userId":null}}');
INSERT INTO "Nodes" VALUES('AGENT_TURN_PRESENCE:@bob:done','bob','{"id":"AGENT_TURN_PRESENCE:@bob:done","label":"AGENT_TURN_PRESENCE","properties":{"name":"AGENT_TURN_PRESENCE:@bob:done","description":"","source":"acp","note":null,"agentIdentity":"@bob","turnId":"done","startedAt":"2026-12-26T12:41:45.000Z","lastProgressAt":"2026-12-26T12:41:50.000Z","freshUntil":"2026-12-26T13:11:45.000Z","expiresAt":"2026-12-26T13:41:45.000Z","updatedAt":"2026-12-26T12:41:50.000Z","status":"terminal","terminalState":"completed","userId":"bob","readMailAt":"2026-12-26T12:41:45.000Z","tokens":{"input":100,"output":20,"total":120}}}');
INSERT INTO "Nodes" VALUES('MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63','bob','{"id":"MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63","label":"MESSAGE","properties":{"name":"Which parser?","description":"","subject":"Which parser?","bodyText":"","priority":"normal","sentAt":"2026-12-26T12:41:45.000Z","readAt":null,"from":"@bob","to":"@ann","inReplyTo":"MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7","partOfThread":"release","taggedConcepts":[],"wakeSuppressed":false,"userId":"bob","sharedEntity":true}}');
INSERT INTO "Nodes" VALUES('SCHEDULED_MAIL:2026-12-26T13:15:10.000Z/@ann/MESSAGE:021f10d1-e748-4177-afe3-6c56608235ed','ann','{"id":"SCHEDULED_MAIL:2026-12-26T13:15:10.000Z/@ann/MESSAGE:021f10d1-e748-4177-afe3-6c56608235ed","label":"SCHEDULED_MAIL","properties":{"name":"SCHEDULED_MAIL:2026-12-26T13:15:10.000Z/@ann/MESSAGE:021f10d1-e748-4177-afe3-6c56608235ed","description":"","messageId":"MESSAGE:021f10d1-e748-4177-afe3-6c56608235ed","from":"@ann","draft":{"to":"@bob","subject":"Later","body":"","priority":"normal","in_reply_to":null,"thread":"release","tags":[],"quiet":false,"task":null,"origin_session":null,"related_sessions":[],"related_tickets":[]},"replyPolicy":"blocked","userId":"ann"}}');
INSERT INTO "Nodes" VALUES('@wake-daemon',NULL,'{"id":"@wake-daemon","label":"AgentIdentity","properties":{"name":"wake-daemon","description":"","accountType":"system","userId":null}}');
INSERT INTO "Nodes" VALUES('MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e','wake-daemon','{"id":"MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e","label":"MESSAGE","properties":{"name":"@ann is stuck","description":"","subject":"@ann is stuck","bodyText":"@ann has been followed up three times, and its mail is still unread or its turns keep dying. Follow-ups go on for a day. Check its model, its usage limit and its mail tools; `wake-daemon why @ann` has its history.","priority":"high","sentAt":"2026-12-26T12:53:27.000Z","readAt":null,"from":"@wake-daemon","to":"@owner","inReplyTo":null,"partOfThread":null,"taggedConcepts":["alert","alert:stuck"],"wakeSuppressed":false,"userId":"wake-daemon","sharedEntity":true}}');
INSERT INTO "Nodes" VALUES('alert',NULL,'{"id":"alert","label":"CONCEPT","properties":{"name":"alert","description":"","canonicalConceptId":"alert","userId":null}}');
INSERT INTO "Nodes" VALUES('alert:stuck',NULL,'{"id":"alert:stuck","label":"CONCEPT","properties":{"name":"alert:stuck","description":"","canonicalConceptId":"alert:stuck","userId":null}}');
INSERT INTO "Nodes" VALUES('AGENT_TURN_PRESENCE:@dan:open','dan','{"id":"AGENT_TURN_PRESENCE:@dan:open","label":"AGENT_TURN_PRESENCE","properties":{"name":"AGENT_TURN_PRESENCE:@dan:open","description":"","source":"hook","note":null,"agentIdentity":"@dan","turnId":"open","startedAt":"2026-12-26T12:56:50.000Z","lastProgressAt":"2026-12-26T12:56:50.000Z","freshUntil":"2026-12-26T13:26:50.000Z","expiresAt":"2026-12-26T13:56:50.000Z","updatedAt":"2026-12-26T12:56:50.000Z","status":"active","terminalState":null,"userId":"dan"}}');
CREATE TABLE SchemaVersion (id TEXT PRIMARY KEY, version INTEGER NOT NULL, updated_at TEXT);
INSERT INTO "SchemaVersion" VALUES('graph',1,'2026-12-26T11:34:54.318Z');
CREATE TABLE Topics (topic, id TEXT, PRIMARY KEY (topic, id)) WITHOUT ROWID;
INSERT INTO "Topics" VALUES('alert','MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e');
INSERT INTO "Topics" VALUES('alert:stuck','MESSAGE:00637b85-48a6-582e-84cf-84c7995d785e');
INSERT INTO "Topics" VALUES('parser','MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7');
INSERT INTO "Topics" VALUES('release','MESSAGE:28d10afb-f5ec-4644-8949-496ea8c2ac63');
INSERT INTO "Topics" VALUES('release','MESSAGE:6abba704-f1f4-4cc2-b768-0f76319cb5b7');
CREATE TABLE Turns (
    id TEXT PRIMARY KEY, seat, started_at, ended_at, ending, read_mail_at
) WITHOUT ROWID;
INSERT INTO "Turns" VALUES('AGENT_TURN_PRESENCE:@bob:done','@bob','2026-12-26T12:41:45.000Z','2026-12-26T12:41:50.000Z','completed','2026-12-26T12:41:45.000Z');
INSERT INTO "Turns" VALUES('AGENT_TURN_PRESENCE:@dan:open','@dan','2026-12-26T12:56:50.000Z','2026-12-26T13:26:50.000Z',NULL,NULL);
CREATE INDEX idx_edges_source ON Edges(source, target, type);
CREATE INDEX idx_edges_target ON Edges(target, type);
CREATE UNIQUE INDEX idx_graphlog_event_id ON GraphLog(event_id) WHERE event_id IS NOT NULL;
CREATE TRIGGER node_insert AFTER insert ON Nodes BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (NEW.id, 'nodes');
    END;
CREATE TRIGGER node_update AFTER update ON Nodes BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (NEW.id, 'nodes');
    END;
CREATE TRIGGER node_delete AFTER delete ON Nodes BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (OLD.id, 'nodes');
    END;
CREATE TRIGGER edge_insert AFTER insert ON Edges BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (NEW.id, 'edges');
    END;
CREATE TRIGGER edge_update AFTER update ON Edges BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (NEW.id, 'edges');
    END;
CREATE TRIGGER edge_delete AFTER delete ON Edges BEGIN
        INSERT INTO GraphLog (entity_id, entity_type) VALUES (OLD.id, 'edges');
    END;
CREATE INDEX mail_inbox ON Mail(seat, sent_at, seq, archived_at, read_at, sender, listed)
    WHERE listed;
CREATE INDEX mail_outbox ON Mail(sender, sent_at, seq) WHERE type = 'SENT_TO';
CREATE INDEX mail_contact ON Mail(sender, seat, type) WHERE type = 'SENT_TO';
CREATE INDEX mail_expiry ON Mail(expires_at) WHERE expires_at IS NOT NULL;
CREATE TRIGGER mail_edge_update_new AFTER update ON Edges
    WHEN NEW.type IN ('SENT_TO', 'DELIVERED_TO') BEGIN
        
        DELETE FROM Mail WHERE message_id = NEW.source AND seat IN (NEW.target, 'AGENT:*');
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.source AND seat IN (NEW.target, 'AGENT:*') GROUP BY seat, type;
    END;
CREATE TRIGGER mail_edge_update_old AFTER update ON Edges
    WHEN OLD.type IN ('SENT_TO', 'DELIVERED_TO') BEGIN
        
        DELETE FROM Mail WHERE message_id = OLD.source AND seat IN (OLD.target, 'AGENT:*');
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = OLD.source AND seat IN (OLD.target, 'AGENT:*') GROUP BY seat, type;
    END;
CREATE TRIGGER mail_edge_delete_old AFTER delete ON Edges
    WHEN OLD.type IN ('SENT_TO', 'DELIVERED_TO') BEGIN
        
        DELETE FROM Mail WHERE message_id = OLD.source AND seat IN (OLD.target, 'AGENT:*');
        INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = OLD.source AND seat IN (OLD.target, 'AGENT:*') GROUP BY seat, type;
    END;
CREATE VIEW TurnRows AS
SELECT id,
    json_extract(data, '$.properties.agentIdentity') AS seat,
    json_extract(data, '$.properties.startedAt') AS started_at,
    json_extract(data, iif(json_extract(data, '$.properties.status') = 'active',
        '$.properties.freshUntil', '$.properties.updatedAt')) AS ended_at,
    iif(json_extract(data, '$.properties.status') = 'active', NULL,
        coalesce(json_extract(data, '$.properties.terminalState'), 'completed')) AS ending,
    json_extract(data, '$.properties.readMailAt') AS read_mail_at
FROM (
    SELECT id, iif(json_valid(CAST(data AS TEXT)), CAST(data AS TEXT), NULL) AS data FROM Nodes
    WHERE +id GLOB 'AGENT_TURN_PRESENCE:*'
);
CREATE INDEX turns_by_seat ON Turns(seat, started_at, ending);
CREATE TRIGGER turn_insert AFTER INSERT ON Nodes WHEN NEW.id GLOB 'AGENT_TURN_PRESENCE:*' BEGIN
    DELETE FROM Turns WHERE id = NEW.id;
    INSERT INTO Turns SELECT * FROM TurnRows WHERE id = NEW.id;
END;
CREATE TRIGGER turn_update AFTER UPDATE ON Nodes WHEN NEW.id GLOB 'AGENT_TURN_PRESENCE:*' BEGIN
    DELETE FROM Turns WHERE id = NEW.id;
    INSERT INTO Turns SELECT * FROM TurnRows WHERE id = NEW.id;
END;
CREATE TRIGGER turn_delete AFTER DELETE ON Nodes WHEN OLD.id GLOB 'AGENT_TURN_PRESENCE:*' BEGIN
    DELETE FROM Turns WHERE id = OLD.id;
END;
CREATE INDEX mail_read ON Mail(seat, read_at) WHERE listed;
CREATE VIEW MessageRows AS
SELECT id, seq,
    json_extract(data, '$.properties.from') AS sender,
    json_extract(data, '$.properties.sentAt') AS sent_at,
    json_extract(data, '$.properties.readAt') AS read_at,
    json_extract(data, '$.properties.archivedAt') AS archived_at,
    json_extract(data, '$.properties.priority') IS 'high' AS urgent,
    coalesce(json_extract(data, '$.properties.retracted'), 0) NOT IN (0, '') AS retracted,
    json_extract(data, '$.properties.partOfThread') AS thread,
    iif(json_type(data, '$.properties.taggedConcepts') = 'array',
        json_extract(data, '$.properties.taggedConcepts'), NULL) AS tags,
    iif(json_type(data, '$.properties.task') = 'object', json_object(
        'state', json_extract(data, '$.properties.task.state'),
        'expiresAt', json_extract(data, '$.properties.task.expiresAt'),
        'claimant', iif(json_extract(data, '$.properties.taskAssignmentAuthority') = 'memory-core.v1',
            json_extract(data, '$.properties.task.assignee'), NULL),
        'movedAt', json_extract(data, '$.properties.lastModifiedAt'),
        'seenBy', json_extract(data, '$.properties.taskSeenBy'),
        'seenAt', json_extract(data, '$.properties.taskSeenAt'),
        'movedBy', json_extract(data, '$.properties.taskMovedBy')
    ), NULL) AS task,
    NOT EXISTS (SELECT 1 FROM Edges WHERE source = n.id AND type = 'SENT_TO') AS orphaned
FROM (
    SELECT id, rowid AS seq, iif(json_valid(CAST(data AS TEXT)), CAST(data AS TEXT), NULL) AS data
    FROM Nodes
) n
WHERE json_extract(data, '$.label') = 'MESSAGE';
CREATE INDEX messages_orphaned ON Messages(orphaned) WHERE orphaned;
CREATE TRIGGER topics_insert AFTER INSERT ON Messages
WHEN NEW.thread IS NOT NULL OR NEW.tags <> '[]' BEGIN
    INSERT INTO Topics SELECT value, NEW.id
    FROM (SELECT value FROM json_each(NEW.tags) UNION SELECT NEW.thread) WHERE value IS NOT NULL;
END;
CREATE TRIGGER topics_delete AFTER DELETE ON Messages
WHEN OLD.thread IS NOT NULL OR OLD.tags <> '[]' BEGIN
    DELETE FROM Topics
    WHERE id = OLD.id AND topic IN (SELECT value FROM json_each(OLD.tags) UNION SELECT OLD.thread);
END;
CREATE TRIGGER mail_node_insert AFTER INSERT ON Nodes BEGIN
    DELETE FROM Messages WHERE id = NEW.id;
    INSERT INTO Messages SELECT * FROM MessageRows WHERE id = NEW.id;
    DELETE FROM Mail WHERE message_id = NEW.id;
    INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.id ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER mail_node_update AFTER UPDATE ON Nodes BEGIN
    DELETE FROM Messages WHERE id = NEW.id;
    INSERT INTO Messages SELECT * FROM MessageRows WHERE id = NEW.id;
    DELETE FROM Mail WHERE message_id = NEW.id;
    INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.id ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER mail_node_delete AFTER DELETE ON Nodes BEGIN
    DELETE FROM Messages WHERE id = OLD.id;
    DELETE FROM Mail WHERE message_id = OLD.id;
END;
CREATE TRIGGER mail_address_insert AFTER INSERT ON Edges WHEN NEW.type = 'SENT_TO' BEGIN
    UPDATE Messages SET orphaned = 0 WHERE id = NEW.source;
    INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.source AND seat = NEW.target
        ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER mail_receipt_insert AFTER INSERT ON Edges WHEN NEW.type = 'DELIVERED_TO' BEGIN
    DELETE FROM Mail WHERE message_id = NEW.source AND seat = NEW.target;
    INSERT INTO Mail SELECT * FROM MailRows WHERE message_id = NEW.source AND seat = NEW.target
        ON CONFLICT DO NOTHING;
    UPDATE Mail SET listed = 0, unread = 0
    WHERE message_id = NEW.source AND seat = 'AGENT:*' AND type = 'SENT_TO' AND +listed;
END;
CREATE TRIGGER orphan_edge_update AFTER UPDATE OF source, type ON Edges BEGIN
    UPDATE Messages
    SET orphaned = NOT EXISTS (SELECT 1 FROM Edges WHERE source = Messages.id AND type = 'SENT_TO')
    WHERE id IN (OLD.source, NEW.source);
END;
CREATE TRIGGER orphan_edge_delete AFTER DELETE ON Edges WHEN OLD.type = 'SENT_TO' BEGIN
    UPDATE Messages
    SET orphaned = NOT EXISTS (SELECT 1 FROM Edges WHERE source = OLD.source AND type = 'SENT_TO')
    WHERE id = OLD.source;
END;
CREATE VIEW MailRows AS
SELECT message_id, seat, type, seq, sender, sent_at, read_at, archived_at,
    iif(is_open, json_extract(task, '$.expiresAt'), NULL) AS expires_at,
    listed, urgent, retracted,
    listed AND NOT retracted AND coalesce(read_at, 0) IN (0, '')
        AND coalesce(archived_at, 0) IN (0, '') AS unread,
    iif(task IS NULL, NULL, assignee) AS assignee,
    iif(is_open AND NOT retracted,
        iif(json_extract(task, '$.state') = 'InputRequired', sender, coalesce(assignee, sender)),
        NULL) AS next_mover,
    json_extract(task, '$.movedAt') AS moved_at,
    iif(json_type(task, '$.seenBy') = 'object', json_extract(task, '$.seenBy'), NULL) AS seen_by,
    iif(json_type(task, '$.seenAt') = 'object', json_extract(task, '$.seenAt'), NULL) AS seen_at,
    iif(json_type(task, '$.movedBy') = 'object', json_extract(task, '$.movedBy'), NULL) AS moved_by
FROM (
    SELECT *,
        iif(type = 'SENT_TO', own_read_at, json_extract(edge, '$.properties.readAt')) AS read_at,
        iif(type = 'SENT_TO', own_archived_at, json_extract(edge, '$.properties.archivedAt'))
            AS archived_at,
        iif(task IS NULL, 0,
            json_extract(task, '$.state') IN ('Submitted', 'Working', 'InputRequired')) AS is_open,
        CASE WHEN seat GLOB '@*' THEN seat
            WHEN seat = 'AGENT:*' THEN json_extract(task, '$.claimant') END AS assignee
    FROM (
        SELECT e.source AS message_id, e.target AS seat, e.type AS type, seq, sender, sent_at,
            urgent, retracted, m.read_at AS own_read_at, m.archived_at AS own_archived_at,
            iif(e.type = 'SENT_TO', m.task, NULL) AS task,
            iif(json_valid(CAST(e.data AS TEXT)), CAST(e.data AS TEXT), NULL) AS edge,
            iif(e.type = 'DELIVERED_TO', 1, NOT EXISTS (
                SELECT 1 FROM Edges r WHERE r.source = e.source AND r.type = 'DELIVERED_TO'
                AND (e.target = 'AGENT:*' OR +r.target = e.target)
            )) AS listed
        FROM Edges e JOIN Messages m ON m.id = e.source
        WHERE e.type IN ('SENT_TO', 'DELIVERED_TO')
    )
);
CREATE INDEX mail_unread ON Mail(seat, urgent DESC, sent_at, seq, sender, unread) WHERE unread;
CREATE INDEX tasks_open ON Mail(next_mover, sent_at, seq) WHERE next_mover IS NOT NULL;
CREATE INDEX tasks_by_originator ON Mail(sender, moved_at, seen_by, seen_at, moved_by)
    WHERE moved_at IS NOT NULL;
CREATE INDEX tasks_by_assignee ON Mail(assignee, moved_at, sender, seen_by, seen_at, moved_by)
    WHERE moved_at IS NOT NULL;
CREATE INDEX mail_by_time ON Mail(sent_at, seq, sender, read_at, type) WHERE type = 'SENT_TO';
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('GraphLog',98);
COMMIT;
